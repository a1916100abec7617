# The add-ons' credentials. Both tokens see only the cluster's own pool. Each writes a new token to its
# Secret itself, so no node may depend on one: a blocked drain would hold back its update.

variable "ccm" {
  description = "The Proxmox cloud controller manager's token, as on pve_ccm_token. enabled defaults to true, except with custom, and with join it is the joined cluster's. It must be known at plan. Changing it marks kubeadm's nodes outdated. With k3s it is refused, since a rebuilt server could not join. A new rotation issues a new token."
  type = object({
    enabled        = optional(bool)
    url            = optional(string)
    ca_certificate = optional(string)
    insecure       = optional(bool)
    rotation       = optional(string)
    rotation_grace = optional(string)
    token_in_use   = optional(string)
  })
  default  = {}
  nullable = false
}

variable "csi" {
  description = "The Proxmox CSI driver's token and StorageClasses, as on pve_csi_token. disks_on defaults to workers, or to nodes if the control planes are schedulable. Default: no CSI driver. Changing it touches no node."
  type = object({
    storages = map(object({
      name           = optional(string)
      default        = optional(bool)
      fstype         = optional(string)
      cache          = optional(string)
      ssd            = optional(bool)
      reclaim_policy = optional(string)
    }))
    disks_on       = optional(string)
    url            = optional(string)
    ca_certificate = optional(string)
    insecure       = optional(bool)
    rotation       = optional(string)
    rotation_grace = optional(string)
    token_in_use   = optional(string)
  })
  default = null
}

variable "ceph" {
  description = "A Ceph pool and client for ceph-csi, as on pve_ceph_client. It needs the provider's ssh. Default: none. Changing it touches no node."
  type = object({
    name = optional(string)
    pool = object({
      name              = string
      size              = optional(number)
      min_size          = optional(number)
      autoscale         = optional(bool)
      delete_on_destroy = optional(bool)
    })
    namespace = optional(string)
    storage_class = optional(object({
      name           = optional(string)
      default        = optional(bool)
      fstype         = optional(string)
      reclaim_policy = optional(string)
    }))
  })
  default = null
}

locals {
  has_ccm = local.joins ? nonsensitive(var.join.ccm) : coalesce(var.ccm.enabled, var.distribution != "custom")

  # Every region's entry of the add-ons' `clusters` list, this one's first.
  ccm_clusters = concat(pve_ccm_token.this[*].cluster_config, flatten(var.members[*].ccm))
  csi_clusters = concat(pve_csi_token.this[*].cluster_config, flatten(var.members[*].csi))

  # Every region's CA, for the one file that the add-ons trust.
  ccm_cas = compact(concat(pve_ccm_token.this[*].ca_certificate, var.members[*].ccm_ca))
  csi_cas = compact(concat(pve_csi_token.this[*].ca_certificate, var.members[*].csi_ca))

  addon_kubernetes = local.is_talos ? local.talos_kubernetes : local.kubernetes
  tokens = concat(
    [for token in pve_ccm_token.this : { id = token.id, region = token.region, drift = token.drift }],
    [for token in pve_csi_token.this : { id = token.id, region = token.region, drift = token.drift }],
  )

  control_planes_on_csi_storage = [
    for name, node in local.control_planes : "${name} (${node.storage})" if try(contains(keys(var.csi.storages), node.storage), false)
  ]
}

resource "pve_ccm_token" "this" {
  count = local.has_ccm ? 1 : 0

  cluster        = local.prefix
  node_cluster   = local.prefix == var.name ? null : var.name
  pool           = local.pool
  url            = var.ccm.url
  sdn            = local.sdn_exits
  ca_certificate = var.ccm.ca_certificate
  insecure       = var.ccm.insecure
  rotation       = var.ccm.rotation
  rotation_grace = var.ccm.rotation_grace
  token_in_use   = var.ccm.token_in_use
  kubernetes     = local.addon_kubernetes

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_csi_token" "this" {
  count = var.csi == null ? 0 : 1

  cluster        = local.prefix
  node_cluster   = local.prefix == var.name ? null : var.name
  pool           = local.pool
  storages       = var.csi.storages
  disks_on       = coalesce(var.csi.disks_on, local.schedulable ? "nodes" : "workers")
  url            = var.csi.url
  sdn            = local.sdn_exits
  ca_certificate = var.csi.ca_certificate
  insecure       = var.csi.insecure
  rotation       = var.csi.rotation
  rotation_grace = var.csi.rotation_grace
  token_in_use   = var.csi.token_in_use
  kubernetes     = local.addon_kubernetes

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_ceph_client" "this" {
  count = var.ceph == null ? 0 : 1

  name          = coalesce(var.ceph.name, "k8s-${local.prefix}")
  pool          = var.ceph.pool
  namespace     = var.ceph.namespace
  storage_class = var.ceph.storage_class

  depends_on = [data.pve_privilege_report.begin]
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
