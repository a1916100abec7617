data "pve_privilege_report" "begin" {
  phase = "begin"
}

resource "pve_pool" "prod" {
  name = "prod"

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_ccm_token" "prod" {
  cluster = "prod"
  pool    = pve_pool.prod.name
}

locals {
  planned = length([pve_pool.prod, pve_ccm_token.prod])
}

data "pve_privilege_report" "end" {
  phase = "end"
  after = local.planned
}

output "privileges_checked" {
  value = true

  precondition {
    condition     = data.pve_privilege_report.end.passed
    error_message = data.pve_privilege_report.end.message
  }
}
