# The add-ons' credentials. Both tokens see only the cluster's own pool. Each writes a new token to its
# Secret itself, so no node may depend on one: a blocked drain would hold back its update.

locals {
  # Every region's entry of the add-ons' `clusters` list, this one's first.
  ccm_clusters = concat(pve_ccm_token.this[*].cluster_config, flatten(var.members[*].ccm))
  csi_clusters = concat(pve_csi_token.this[*].cluster_config, flatten(var.members[*].csi))

  # Every region's CA, for the one file that the add-ons trust.
  ccm_cas = compact(concat(pve_ccm_token.this[*].ca_certificate, var.members[*].ccm_ca))
  csi_cas = compact(concat(pve_csi_token.this[*].ca_certificate, var.members[*].csi_ca))

  addon_kubernetes = local.has.talos ? local.talos_kubernetes : local.kubernetes
  tokens = concat(
    [for token in pve_ccm_token.this : { id = token.id, region = token.region, drift = token.drift }],
    [for token in pve_csi_token.this : { id = token.id, region = token.region, drift = token.drift }],
  )

  control_planes_on_csi_storage = nonsensitive(sensitive([
    for name, node in local.control_planes : "${name} (${node.storage})" if try(contains(keys(var.csi.storages), node.storage), false)
  ]))
}

resource "pve_ccm_token" "this" {
  count = local.has.ccm ? 1 : 0

  cluster        = local.prefix
  node_cluster   = local.prefix == var.name ? null : var.name
  pool           = local.pool
  url            = try(var.ccm.url, null)
  sdn            = local.sdn_exits
  ca_certificate = try(var.ccm.ca_certificate, null)
  insecure       = try(var.ccm.insecure, null)
  rotation       = try(var.ccm.rotation, null)
  rotation_grace = try(var.ccm.rotation_grace, null)
  token_in_use   = try(var.ccm.token_in_use, null)
  kubernetes     = local.addon_kubernetes
}

resource "pve_csi_token" "this" {
  count = local.has.csi ? 1 : 0

  cluster        = local.prefix
  node_cluster   = local.prefix == var.name ? null : var.name
  pool           = local.pool
  storages       = var.csi.storages
  disks_on       = coalesce(try(var.csi.disks_on, null), local.layout.schedulable ? "nodes" : "workers")
  url            = try(var.csi.url, null)
  sdn            = local.sdn_exits
  ca_certificate = try(var.csi.ca_certificate, null)
  insecure       = try(var.csi.insecure, null)
  rotation       = try(var.csi.rotation, null)
  rotation_grace = try(var.csi.rotation_grace, null)
  token_in_use   = try(var.csi.token_in_use, null)
  kubernetes     = local.addon_kubernetes
}

resource "pve_ceph_client" "this" {
  count = local.has.ceph ? 1 : 0

  name          = coalesce(try(var.ceph.name, null), "k8s-${local.prefix}")
  pool          = var.ceph.pool
  namespace     = try(var.ceph.namespace, null)
  storage_class = try(var.ceph.storage_class, null)
}

# Not an output: Terraform skips the conditions of an unused one at apply.
resource "terraform_data" "tokens_checked" {
  lifecycle {
    precondition {
      condition     = length(local.shared_regions) == 0
      error_message = "Two calls of this cluster have the region ${join(" and ", local.shared_regions)}. The add-ons keep one token for a region, and the CCM deletes the Nodes whose VMs that token cannot see. If both are on one Proxmox cluster, remove the call with join, and add its nodes to worker_pools of the first. If they are on two, set another region on the provider of the call with join."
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
    condition     = length(local.control_planes_on_csi_storage) == 0
    error_message = "The CSI driver's storage also holds the disks of ${join(", ", local.control_planes_on_csi_storage)}. Whoever can read the driver's Secret can attach those to a worker, and read the cluster's CA keys. To prevent that, give csi.storages a storage of its own, or set control_plane.storage to another."
  }
}
