import {
  to = pve_ccm_token.prod
  id = "k8s-ccm-prod@pve"
}
