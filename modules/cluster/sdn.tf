# A private network of the cluster's own. Templates and nodes take its bridge, so it is made before
# them and destroyed after them.
resource "pve_sdn_network" "this" {
  count = local.on_sdn ? 1 : 0

  name              = var.network.sdn.name
  cidr              = var.network.sdn.cidr
  controller        = var.network.sdn.controller
  asn               = var.network.sdn.asn
  vrf_tag           = var.network.sdn.vrf_tag
  tag               = var.network.sdn.tag
  hosts             = var.network.sdn.hosts
  exit_hosts        = var.network.sdn.exit_hosts
  primary_exit_host = var.network.sdn.primary_exit_host
  mtu               = var.network.sdn.mtu
  snat              = var.network.sdn.snat

  depends_on = [data.pve_privilege_report.begin]
}

locals {
  bridge = local.on_sdn ? pve_sdn_network.this[0].bridge : var.network.bridge

  # The add-ons cannot reach the API of the host by which they leave the network.
  sdn_exits = one([for network in pve_sdn_network.this : { exit_hosts = network.exit_hosts, primary_exit_host = network.primary_exit_host }])

  # No DHCP server tells the template's one boot of these.
  prepare = !local.on_sdn || try(var.image.prepare, null) == null ? try(var.image.prepare, null) : merge(var.image.prepare, {
    gateway = coalesce(var.image.prepare.gateway, local.gateway)
    dns     = var.image.prepare.dns != null ? var.image.prepare.dns : var.network.dns
  })

  zone_hosts = try(var.network.sdn.hosts, null)
  hosts_off_the_zone = [
    for input, hosts in merge(
      { "hosts" = var.hosts, "control_plane.hosts" = var.control_plane.hosts },
      { for key, pool in var.worker_pools : "worker_pools.${key}.hosts" => pool.hosts },
      { for name, node in var.node_overrides : "node_overrides.${name}.hosts" => node.hosts },
    ) : "${join(" and ", setsubtract(hosts, local.zone_hosts))} in ${input}"
    if try(length(setsubtract(hosts, local.zone_hosts)) > 0, false)
  ]
}
