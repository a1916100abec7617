# The add-ons' credentials. Both tokens see only the cluster's own pool. Each writes a new token to its
# Secret itself, so no node may depend on one: a blocked drain would hold back its update.

locals {
  tokens = concat(
    [for token in pve_ccm_token.this : { id = token.id, region = token.region, drift = token.drift }],
    [for token in pve_csi_token.this : { id = token.id, region = token.region, drift = token.drift }],
  )

  # The add-ons cannot reach the API of the host by which they leave the network.
  sdn_exits = one([for network in pve_sdn_network.this : { exit_hosts = network.exit_hosts, primary_exit_host = network.primary_exit_host }])
}

resource "pve_ccm_token" "this" {
  count = local.has.ccm ? 1 : 0

  cluster        = local.layout.prefix
  node_cluster   = local.layout.tokens.node_cluster
  pool           = local.pool
  url            = try(var.ccm.url, null)
  sdn            = local.sdn_exits
  ca_certificate = try(var.ccm.ca_certificate, null)
  insecure       = try(var.ccm.insecure, null)
  rotation       = try(var.ccm.rotation, null)
  rotation_grace = try(var.ccm.rotation_grace, null)
  token_in_use   = try(var.ccm.token_in_use, null)
  kubernetes     = local.kubernetes_after_vms
}

resource "pve_csi_token" "this" {
  count = local.has.csi ? 1 : 0

  cluster        = local.layout.prefix
  node_cluster   = local.layout.tokens.node_cluster
  pool           = local.pool
  storages       = var.csi.storages
  disks_on       = local.layout.tokens.csi_disks_on
  url            = try(var.csi.url, null)
  sdn            = local.sdn_exits
  ca_certificate = try(var.csi.ca_certificate, null)
  insecure       = try(var.csi.insecure, null)
  rotation       = try(var.csi.rotation, null)
  rotation_grace = try(var.csi.rotation_grace, null)
  token_in_use   = try(var.csi.token_in_use, null)
  kubernetes     = local.kubernetes_after_vms
}

resource "pve_ceph_client" "this" {
  count = local.has.ceph ? 1 : 0

  name          = local.layout.tokens.ceph_client
  pool          = var.ceph.pool
  namespace     = try(var.ceph.namespace, null)
  storage_class = try(var.ceph.storage_class, null)
}

# Not an output: Terraform skips the conditions of an unused one at apply.
resource "terraform_data" "tokens_checked" {
  lifecycle {
    precondition {
      condition     = length(local.with_tokens.shared_regions) == 0
      error_message = "Two calls of this cluster have the region ${join(" and ", local.with_tokens.shared_regions)}. The add-ons keep one token for a region, and the CCM deletes the Nodes whose VMs that token cannot see. If both are on one Proxmox cluster, remove the call with join, and add its nodes to worker_pools of the first. If they are on two, set another region on the provider of the call with join."
    }
    precondition {
      condition     = alltrue([for token in local.tokens : length(token.drift) == 0])
      error_message = "An earlier token of ${join(" and ", [for token in local.tokens : token.id if length(token.drift) > 0])} still works, because the add-on is not known to run with the new one. Mend what the warning names, and apply again."
    }
  }
}

# Only a warning: a lone host may have no other storage.
check "csi_storage_holds_no_control_plane" {
  assert {
    condition     = length(local.layout.tokens.control_planes_on_csi_storage) == 0
    error_message = "The CSI driver's storage also holds the disks of ${join(", ", local.layout.tokens.control_planes_on_csi_storage)}. Whoever can read the driver's Secret can attach those to a worker, and read the cluster's CA keys. To prevent that, give csi.storages a storage of its own, or set control_plane.storage to another."
  }
}
