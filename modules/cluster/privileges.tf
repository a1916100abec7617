# One error lists every refusal, and all that root has to grant or set. Terraform plans nothing that depends
# on a resource with an error, so the resources hold theirs back between these two data sources.

data "pve_privilege_report" "begin" {
  phase       = "begin"
  input_names = local.proposed.input_names
}

locals {
  # Through a local, since naming a resource in the data source would put off its read until apply.
  checked_resources = sum([
    length(pve_pool.this), length(pve_sdn_network.this), length(pve_k8s_template.this), length(pve_k8s_template.pool),
    length(pve_ccm_token.this), length(pve_csi_token.this), length(pve_ceph_client.this), length(data.pve_hosts.this),
    length(local.vms), length(pve_ha_group.control_plane),
    length(pve_kubernetes_node_cleanup.control_plane), length(pve_kubernetes_node_cleanup.worker), length(pve_k8s_cluster.this),
    length(pve_k8s_secrets.this),
  ])
}

data "pve_privilege_report" "end" {
  phase = "end"
  after = local.checked_resources
}

# A condition does not stop a destroy, which first plans to create what is gone, such as the pool whose
# grants went with it. It is a resource's, since -target=module.NAME skips those of outputs.
resource "terraform_data" "plan_checked" {
  lifecycle {
    precondition {
      condition     = data.pve_privilege_report.end.passed
      error_message = data.pve_privilege_report.end.message
    }
  }
}
