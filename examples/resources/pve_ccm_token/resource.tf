resource "pve_pool" "prod" {
  name = "prod"
}

resource "pve_ccm_token" "prod" {
  cluster = "prod"
  pool    = pve_pool.prod.name

  rotation       = "2027-q1"
  rotation_grace = "24h"
  token_in_use   = "k8s-ccm-prod@pve!k8s-1" # After a rotation, set the new token_id here once the chart runs with it.
}

output "ccm_helm_values" {
  value     = pve_ccm_token.prod.helm_values
  sensitive = true
}
