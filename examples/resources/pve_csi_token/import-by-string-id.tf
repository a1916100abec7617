import {
  to = pve_csi_token.prod
  id = "k8s-csi-prod@pve"
}
