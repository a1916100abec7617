variable "other_region" {
  description = "The cluster_config of the pve_ccm_token in another Proxmox cluster."
  type        = object({ url = string, insecure = bool, token_id = string, token_secret = string, region = string })
  sensitive   = true
}

resource "pve_ccm_token" "prod" {
  cluster = "prod"
}

output "ccm_config" {
  value     = provider::pve::addon_config([pve_ccm_token.prod.cluster_config, var.other_region])
  sensitive = true
}
