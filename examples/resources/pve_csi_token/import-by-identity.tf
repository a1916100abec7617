import {
  to = pve_csi_token.prod
  identity = {
    user_id = "k8s-csi-prod@pve"
  }
}
