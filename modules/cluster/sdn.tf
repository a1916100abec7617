# A private network of the cluster's own.
resource "pve_sdn_network" "this" {
  count = local.has.sdn ? 1 : 0

  name              = local.network.sdn.name
  cidr              = local.network.sdn.cidr
  controller        = local.network.sdn.controller
  asn               = local.network.sdn.asn
  vrf_tag           = local.network.sdn.vrf_tag
  tag               = local.network.sdn.tag
  hosts             = local.network.sdn.hosts
  exit_hosts        = local.network.sdn.exit_hosts
  primary_exit_host = local.network.sdn.primary_exit_host
  mtu               = local.network.sdn.mtu
  snat              = local.network.sdn.snat
}

locals {
  # The add-ons cannot reach the API of the host by which they leave the network.
  sdn_exits = one([for network in pve_sdn_network.this : { exit_hosts = network.exit_hosts, primary_exit_host = network.primary_exit_host }])
}
