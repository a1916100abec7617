resource "pve_pool" "this" {
  count = var.pool == null ? 1 : 0

  name    = local.prefix
  comment = "Kubernetes cluster ${var.name}"

  # When pool is set later, the VMs move out before this one is deleted.
  lifecycle {
    create_before_destroy = true
  }

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_k8s_template" "this" {
  count = var.image == null ? 0 : 1

  name          = "${local.prefix}-template"
  image         = { url = var.image.url, path = var.image.path, checksum = var.image.checksum, download = var.image.download }
  disk_gib      = var.image.disk_gib
  image_storage = var.image.storage
  prepare       = local.prepare
  storage       = var.storage
  hosts         = local.hosts
  pool          = local.pool
  bridge        = local.bridge
  vlan          = var.network.vlan
  vm_id_range   = var.vm_id_range

  depends_on = [data.pve_privilege_report.begin]
}

resource "pve_k8s_template" "pool" {
  for_each = toset([for key, pool in var.worker_pools : key if pool.image != null])

  name          = "${local.prefix}-${each.key}-template"
  image         = { for key, value in var.worker_pools[each.key].image : key => value if key != "sha256" }
  image_storage = try(var.image.storage, null)
  storage       = coalesce(var.worker_pools[each.key].storage, var.storage)
  hosts         = var.worker_pools[each.key].hosts != null ? var.worker_pools[each.key].hosts : local.hosts
  pool          = local.pool
  bridge        = local.bridge
  vlan          = var.network.vlan
  vm_id_range   = var.vm_id_range

  depends_on = [data.pve_privilege_report.begin]
}

locals {
  pool     = var.pool != null ? var.pool : pve_pool.this[0].name
  template = var.image == null ? var.template : pve_k8s_template.this[0].ref

  pool_templates = {
    for key, pool in var.worker_pools : key =>
    pool.image != null ? pve_k8s_template.pool[key].ref : pool.template != null ? pool.template : local.template
  }
}
