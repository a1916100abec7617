# Each node's NICs. On the second it holds no address of the external network, only a link-local anchor.

locals {
  # Through the resource, so that a private network is made before the nodes and destroyed after them.
  bridge = local.has.sdn ? one(pve_sdn_network.this[*].bridge) : local.network.bridge

  networks = {
    for name, node in local.nodes : name => concat([{
      bridge      = local.bridge
      vlan        = local.network.vlan
      mtu         = local.network.mtu
      mac_address = node.mac_address
      address     = node.address
      gateway     = local.layout.gateway
      }], !local.has.external ? [] : [{
      bridge      = local.network.external.bridge
      vlan        = local.network.external.vlan
      mtu         = null
      mac_address = null
      address     = node.anchor
      gateway     = null
    }])
  }
  dns = local.network.dns == null && local.network.dns_search == null ? null : { servers = local.network.dns, search = local.network.dns_search }

  # The part of network.external that a guest is told.
  external_routing = local.has.external ? { for key in ["cidr", "gateway", "api_vip", "ingress_pool"] : key => local.network.external[key] } : null
}
