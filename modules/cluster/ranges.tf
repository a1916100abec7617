# Address ranges as pairs of numbers, so that they can be compared.

locals {
  range_pattern = "^\\s*([0-9.]+)\\s*(?:-\\s*([0-9.]+)\\s*)?$"

  ingress_input = length(var.network.ingress_pool) > 0 ? "network.ingress_pool" : "network.external.ingress_pool"
  ingress_cidr  = length(var.network.ingress_pool) > 0 ? local.cidr : try(local.external.cidr, null)

  # Null for what is neither a CIDR, an address nor FIRST-LAST.
  ends = {
    for text in toset(compact(concat(
      local.ingress_pool, [local.api_vip, local.ingress_cidr, local.cidr],
      local.has_firewall ? concat(tolist(local.node_cidrs), values(local.addresses)) : [],
    ))) : text => try([cidrhost(text, 0), cidrhost(text, -1)], [for address in compact(regex(local.range_pattern, text)) : cidrhost("${address}/32", 0)], null)
  }
  spans = {
    for text, ends in local.ends : text => try({
      for end, address in { from = ends[0], to = ends[length(ends) - 1] } :
      end => sum([for i, octet in split(".", address) : octet * pow(256, 3 - i)])
    }, null)
  }

  malformed_ingress = [for text in local.ingress_pool : jsonencode(text) if try(local.spans[text].from > local.spans[text].to, true)]
  ingress_with_vip = [
    for text in local.ingress_pool : text
    if try(local.spans[text].from <= local.spans[local.api_vip].from && local.spans[local.api_vip].from <= local.spans[text].to, false)
  ]
  stray_ingress = [
    for text in local.ingress_pool : text
    if try(local.spans[text].from < local.spans[local.ingress_cidr].from || local.spans[text].to > local.spans[local.ingress_cidr].to, false)
  ]
  blocks_under_ingress = [
    for block, pools in local.blocks : "block ${block} (${join(" and ", pools)})"
    if anytrue([
      for text in var.network.ingress_pool :
      try(local.spans[text].from <= local.spans[local.cidr].from + 60 + 50 * block && local.spans[text].to >= local.spans[local.cidr].from + 11 + 50 * block, false)
    ])
  ]
}
