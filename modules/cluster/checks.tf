# What can be checked only once every node has its name and address.

locals {
  addresses = { for name, node in local.nodes : name => split("/", node.address)[0] if local.static }

  # A pool that is scaled to nothing keeps its block.
  blocks = {
    for key, pool in local.pools : tostring(pool.address_block) => (key == "" ? "control_plane" : key)...
    if local.static && (key != "" || pool.count > 0)
  }
  vip_block = try(floor((sum([
    for i, octet in split(".", var.network.api_vip) : (octet - split(".", cidrhost(local.cidr, 11))[i]) * pow(256, 3 - i)
  ])) / 50), -1)

  holders = merge(
    { for address in(local.joins ? nonsensitive(var.join.addresses) : []) : "the joined cluster (${address})" => address if address != local.api_vip },
    { for name, address in { "network.gateway" = local.gateway, "network.api_vip" = var.network.api_vip } : name => address if address != null },
    local.addresses,
  )
  clashes = [for address, names in { for name, address in local.holders : address => name... } : "${address} to ${join(" and ", names)}" if length(names) > 1]
  strays = [
    for name, address in local.addresses : name
    if try(cidrhost("${address}/${split("/", local.cidr)[1]}", 0) != cidrhost(local.cidr, 0), false)
  ]

  etcd_members = length(local.control_planes) + sum(concat([0], [for member in var.members : nonsensitive(member.control_planes)]))
}

output "addresses" {
  description = "Each node's static address by name, known before any VM exists. Empty with DHCP."
  value       = local.addresses

  precondition {
    condition     = length(setsubtract(keys(var.node_overrides), keys(local.slots))) == 0
    error_message = "node_overrides names no node of this cluster: ${join(", ", setsubtract(keys(var.node_overrides), keys(local.slots)))}. Its keys are whole names, as in ${local.prefix}-cp-1. Remove the entry of a node that a lower count has dropped."
  }
  precondition {
    condition     = length(local.control_planes) > 0 || var.control_plane.count == 0 || local.joins
    error_message = "node_overrides removes every control plane. Keep one, or destroy the cluster."
  }
  precondition {
    condition     = alltrue([for pools in local.blocks : length(pools) == 1])
    error_message = "Each pool needs an address_block of its own: ${join("; ", [for block, pools in local.blocks : "${join(" and ", pools)} share block ${block}" if length(pools) > 1])}."
  }
  precondition {
    condition     = !contains(keys(local.blocks), tostring(local.vip_block))
    error_message = "network.api_vip lies in address block ${local.vip_block}, where ${join(" and ", lookup(local.blocks, tostring(local.vip_block), []))} would grow into it. Take one of the network's first ten addresses, or give the pool another address_block."
  }
  precondition {
    condition     = length(local.clashes) == 0
    error_message = "An address is given twice: ${join("; ", local.clashes)}. Change an address_block, or set the node's address in node_overrides."
  }
  precondition {
    condition     = length(local.strays) == 0
    error_message = "node_overrides gives ${join(", ", local.strays)} an address outside ${local.on_sdn ? "network.sdn.cidr" : "network.cidr"}."
  }
}

# Only a warning: a cluster passes through an even number while one control plane is swapped for another.
check "odd_number_of_control_planes" {
  assert {
    condition     = !local.founds || local.etcd_members % 2 == 1
    error_message = "An even number of control planes (${local.etcd_members}) survives no more failures than one fewer would, and two survive none. Run 1, 3 or 5."
  }
}
