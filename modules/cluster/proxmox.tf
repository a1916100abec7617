# What the VMs need in Proxmox: a pool, a private network and templates.

resource "pve_pool" "this" {
  count = local.has.own_pool ? 1 : 0

  name    = local.layout.prefix
  comment = "Kubernetes cluster ${var.name}"

  # When pool is set later, the VMs move out before this one is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "pve_sdn_network" "this" {
  count = local.has.sdn ? 1 : 0

  name              = local.layout.network.sdn.name
  cidr              = local.layout.network.sdn.cidr
  controller        = local.layout.network.sdn.controller
  asn               = local.layout.network.sdn.asn
  vrf_tag           = local.layout.network.sdn.vrf_tag
  tag               = local.layout.network.sdn.tag
  hosts             = local.layout.network.sdn.hosts
  exit_hosts        = local.layout.network.sdn.exit_hosts
  primary_exit_host = local.layout.network.sdn.primary_exit_host
  mtu               = local.layout.network.sdn.mtu
  snat              = local.layout.network.sdn.snat
}

resource "pve_k8s_template" "this" {
  count = contains(keys(local.layout.templates), "") ? 1 : 0

  name          = local.layout.templates[""].name
  image         = { for key in ["url", "path", "checksum", "download"] : key => try(var.image[key], null) }
  disk_gib      = try(var.image.disk_gib, null)
  image_storage = try(var.image.storage, null)
  storage       = var.storage
  hosts         = local.layout.templates[""].hosts
  pool          = local.pool
  bridge        = local.layout.bridge
  vlan          = local.layout.network.vlan
  vm_id_range   = var.vm_id_range

  firmware    = local.layout.templates[""].firmware
  machine     = local.layout.templates[""].machine
  secure_boot = local.layout.templates[""].secure_boot
  tpm         = local.layout.templates[""].tpm

  prepare = try(var.image.prepare, null) == null ? null : merge(
    { for key in ["user_data", "revision", "address", "timeout"] : key => try(var.image.prepare[key], null) },
    { gateway = local.layout.templates[""].gateway, dns = local.layout.templates[""].dns, proxy = local.proxy },
  )

  depends_on = [pve_sdn_network.this]
}

resource "pve_k8s_template" "pool" {
  for_each = { for key, template in local.layout.templates : key => template if key != "" }

  name          = each.value.name
  image         = var.worker_pools[each.key].image
  image_storage = try(var.image.storage, null)
  storage       = each.value.storage
  hosts         = each.value.hosts
  pool          = local.pool
  bridge        = local.layout.bridge
  vlan          = local.layout.network.vlan
  vm_id_range   = var.vm_id_range

  firmware    = each.value.firmware
  machine     = each.value.machine
  secure_boot = each.value.secure_boot
  tpm         = each.value.tpm

  depends_on = [pve_sdn_network.this]
}

locals {
  pool     = local.has.own_pool ? one(pve_pool.this[*].name) : var.pool
  template = length(pve_k8s_template.this) > 0 ? one(pve_k8s_template.this[*].ref) : var.template

  pool_templates = {
    for key, pool in local.pools : key =>
    contains(keys(pve_k8s_template.pool), key) ? pve_k8s_template.pool[key].ref : pool.template != null ? pool.template : local.template
  }
}
