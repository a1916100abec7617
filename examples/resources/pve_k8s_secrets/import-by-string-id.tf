import {
  to = pve_k8s_secrets.prod
  id = "./prod.bundle"
}
