resource "pve_pool" "this" {
  count = local.has.own_pool ? 1 : 0

  name    = local.prefix
  comment = "Kubernetes cluster ${var.name}"

  # When pool is set later, the VMs move out before this one is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "pve_k8s_template" "this" {
  count = local.has.template ? 1 : 0

  name          = "${local.prefix}-template"
  image         = { for key in ["url", "path", "checksum", "download"] : key => try(var.image[key], null) }
  disk_gib      = try(var.image.disk_gib, null)
  image_storage = try(var.image.storage, null)
  prepare       = local.prepare
  storage       = var.storage
  hosts         = local.layout.hosts
  pool          = local.pool
  bridge        = local.bridge
  vlan          = local.network.vlan
  vm_id_range   = var.vm_id_range
}

resource "pve_k8s_template" "pool" {
  for_each = local.has.pool_templates

  name          = "${local.prefix}-${each.key}-template"
  image         = var.worker_pools[each.key].image
  image_storage = try(var.image.storage, null)
  storage       = local.pools[each.key].storage
  hosts         = local.pools[each.key].hosts
  pool          = local.pool
  bridge        = local.bridge
  vlan          = local.network.vlan
  vm_id_range   = var.vm_id_range
}

locals {
  pool     = local.has.own_pool ? one(pve_pool.this[*].name) : var.pool
  template = local.has.template ? one(pve_k8s_template.this[*].ref) : var.template

  pool_templates = {
    for key, pool in local.layout.pools : key =>
    contains(local.has.pool_templates, key) ? pve_k8s_template.pool[key].ref : pool.template != null ? pool.template : local.template
  }

  # On a private network, no DHCP server tells the template's one boot of a gateway or a name server.
  prepare = try(var.image.prepare, null) == null ? null : merge(
    { for key in ["user_data", "revision", "address", "timeout"] : key => try(var.image.prepare[key], null) },
    {
      gateway = try(coalesce(try(var.image.prepare.gateway, null), local.has.sdn ? local.layout.gateway : null), null)
      dns     = try(coalesce(try(tolist(var.image.prepare.dns), null), local.has.sdn ? local.network.dns : null), null)
    },
  )
}
