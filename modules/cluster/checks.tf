# What can be checked only once every node has its name and address.

locals {
  addresses = { for name, node in local.nodes : name => split("/", node.address)[0] if local.static }

  # A pool that is scaled to nothing keeps its block.
  blocks = {
    for key, pool in local.pools : tostring(pool.address_block) => (key == "" ? "control_plane" : key)...
    if local.static && (key != "" || pool.count > 0)
  }
  # Not from local.spans, which is unknown at plan whenever an ingress pool or a firewall range is.
  vip_block = try(floor((sum([
    for i, octet in split(".", var.network.api_vip) : (octet - split(".", cidrhost(local.cidr, 11))[i]) * pow(256, 3 - i)
  ])) / 50), -1)

  holders = merge(
    { for address in local.joined_addresses : "the joined cluster (${address})" => address if address != local.api_vip },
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
  precondition {
    condition     = length(local.hosts_off_the_zone) == 0
    error_message = "The network does not reach ${join("; ", local.hosts_off_the_zone)}. Take such a host out there, or add it to network.sdn.hosts."
  }
  precondition {
    condition     = length(local.anchor_clashes) == 0
    error_message = "An anchor address is given twice: ${join("; ", [for address, names in local.anchor_clashes : "${address} to ${join(" and ", names)}"])}. Give the newer node another, which moves no other node: node_overrides = { NODE = { anchor_address = \"${local.free_anchor}\" } }."
  }
  precondition {
    condition     = length(local.stray_anchors) == 0
    error_message = "node_overrides gives ${join(", ", local.stray_anchors)} an anchor_address outside ${local.anchor_cidr}. Choose one within it."
  }
  precondition {
    condition     = length(local.malformed_ingress) == 0
    error_message = "${local.ingress_input} cannot hold ${join(", ", local.malformed_ingress)}. Write an IPv4 address, a CIDR, or a range with its lower end first, as in \"192.0.2.240-192.0.2.250\"."
  }
  precondition {
    condition     = length(local.ingress_with_vip) == 0
    error_message = "The API's virtual address lies inside ${local.ingress_input} (${join(", ", local.ingress_with_vip)}), so MetalLB could give it to a Service. Narrow the pool to leave api_vip out."
  }
  precondition {
    condition     = length(local.stray_ingress) == 0
    error_message = "${local.ingress_input} reaches outside its network (${join(", ", local.stray_ingress)}). The nodes announce these addresses on their own link, so take them from ${coalesce(local.ingress_cidr, "it")}."
  }
  precondition {
    condition     = length(local.blocks_under_ingress) == 0
    error_message = "network.ingress_pool overlaps address ${join(", ", local.blocks_under_ingress)}, where nodes would grow into it. Take it from a block that no pool has: in a /24, block 4 is .211 to .254."
  }
  precondition {
    condition     = length(local.shut_out_nodes) == 0
    error_message = "firewall.cluster_cidrs leaves out ${join(", ", local.shut_out_nodes)}, which the other nodes would then refuse. It takes the place of the nodes' network, so list that too."
  }
}

# Only a warning: a cluster passes through an even number while one control plane is swapped for another.
check "odd_number_of_control_planes" {
  assert {
    condition     = !local.founds || local.etcd_members % 2 == 1
    error_message = "An even number of control planes (${local.etcd_members}) survives no more failures than one fewer would, and two survive none. Run 1, 3 or 5."
  }
}
