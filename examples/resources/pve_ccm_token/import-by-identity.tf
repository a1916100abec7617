import {
  to = pve_ccm_token.prod
  identity = {
    user_id = "k8s-ccm-prod@pve"
  }
}
