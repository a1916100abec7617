variable "install_addons" {
  description = "false leaves the CNI, the CCM and the CSI driver to Helm or GitOps. Their Secrets are still kept current."
  type        = bool
  default     = true
  nullable    = false
}

locals {
  manifests = merge(
    { for token in pve_ccm_token.this : "ccm-secret" => { content = token.secret_manifest } },
    { for token in pve_csi_token.this : "csi-secret" => { content = join("\n---\n", [token.namespace_manifest, token.secret_manifest]) } },
  )
}

output "ccm_helm_values" {
  description = "Values for the cloud controller manager's Helm chart."
  value       = one(pve_ccm_token.this[*].helm_values)
  sensitive   = true
}

output "csi_helm_values" {
  description = "Values for the CSI driver's Helm chart."
  value       = one(pve_csi_token.this[*].helm_values)
  sensitive   = true
}

output "ceph_helm_values" {
  description = "Values for the Helm chart ceph-csi-rbd."
  value       = one(pve_ceph_client.this[*].helm_values)
  sensitive   = true
}
