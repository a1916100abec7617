# The add-ons' credentials. Both tokens see only the cluster's own pool.

variable "ccm" {
  description = "The Proxmox cloud controller manager's token, as on pve_ccm_token. enabled defaults to true, except with custom, and with join it is the joined cluster's. It must be known at plan. Changing it marks kubeadm's nodes outdated. With k3s it is refused, since a rebuilt server could not join. A new rotation issues a new token."
  type = object({
    enabled        = optional(bool)
    url            = optional(string)
    ca_certificate = optional(string)
    insecure       = optional(bool)
    rotation       = optional(string)
    rotation_grace = optional(string)
  })
  default  = {}
  nullable = false
}

variable "csi" {
  description = "The Proxmox CSI driver's token and StorageClasses, as on pve_csi_token. Default: no CSI driver. Changing it touches no node."
  type = object({
    storages = map(object({
      name           = optional(string)
      default        = optional(bool)
      fstype         = optional(string)
      cache          = optional(string)
      ssd            = optional(bool)
      reclaim_policy = optional(string)
    }))
    url            = optional(string)
    ca_certificate = optional(string)
    insecure       = optional(bool)
    rotation       = optional(string)
    rotation_grace = optional(string)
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
}

resource "pve_ccm_token" "this" {
  count = local.has_ccm ? 1 : 0

  cluster        = local.prefix
  pool           = local.pool
  url            = var.ccm.url
  sdn            = local.sdn_exits
  ca_certificate = var.ccm.ca_certificate
  insecure       = var.ccm.insecure
  rotation       = var.ccm.rotation
  rotation_grace = var.ccm.rotation_grace

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_csi_token" "this" {
  count = var.csi == null ? 0 : 1

  cluster        = local.prefix
  pool           = local.pool
  storages       = var.csi.storages
  url            = var.csi.url
  sdn            = local.sdn_exits
  ca_certificate = var.csi.ca_certificate
  insecure       = var.csi.insecure
  rotation       = var.csi.rotation
  rotation_grace = var.csi.rotation_grace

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
