# The second NIC. A node holds no address of the external network, only a link-local anchor.

locals {
  has_external = var.network.external != null
  anchor_cidr  = coalesce(try(local.external.anchor_cidr, null), "169.254.32.0/20")

  # The part of network.external that a guest is told.
  external_routing = local.has_external ? { for key in ["cidr", "gateway", "api_vip", "ingress_pool"] : key => local.external[key] } : null

  anchors = {
    for name in keys(local.nodes) : name =>
    try(var.node_overrides[name].anchor_address, null) != null ? "${trimsuffix(var.node_overrides[name].anchor_address, "/32")}/32" :
    provider::pve::anchor_address(local.anchor_cidr, var.name, name)
    if local.has_external
  }
  external_nics = {
    for name, anchor in local.anchors :
    name => { bridge = local.external.bridge, vlan = local.external.vlan, mtu = null, mac_address = null, address = anchor, gateway = null }
  }

  anchor_holders = {
    for name, anchor in merge(local.joins ? nonsensitive(var.join.anchors) : {}, local.anchors) : trimsuffix(anchor, "/32") => name...
  }
  anchor_clashes = { for address, names in local.anchor_holders : address => names if length(names) > 1 }
  stray_anchors = [
    for name, anchor in local.anchors : name
    if cidrhost(replace(anchor, "/32", "/${split("/", local.anchor_cidr)[1]}"), 0) != cidrhost(local.anchor_cidr, 0)
  ]

  # For the message alone. Taking it unasked would move a running node when another is added.
  free_anchor = length(local.anchor_clashes) == 0 ? "" : try(tolist(setsubtract(
    [for n in range(100) : trimsuffix(provider::pve::anchor_address(local.anchor_cidr, var.name, "spare-${n}"), "/32")], keys(local.anchor_holders),
  ))[0], "one of a wider network.external.anchor_cidr")
}
