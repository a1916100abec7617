import {
  to = pve_pool.prod
  id = "kubernetes/prod"
}
