import {
  to = pve_pool.prod
  identity = {
    name = "kubernetes/prod"
  }
}
