# One cluster over several Proxmox regions. The first call hands `join` to the others and takes their `member`.

locals {
  joined_addresses = local.has.join ? tolist(nonsensitive(var.join.addresses)) : []

  # A call with join compares itself with the first call, and the first call its members with each other.
  own_regions = distinct(local.tokens[*].region)
  regions = concat(
    local.own_regions,
    compact([local.has.join && length(local.own_regions) > 0 ? nonsensitive(var.join.region) : null]),
    flatten([for member in var.members : distinct([for entry in concat(member.ccm, member.csi) : nonsensitive(sensitive(entry.region))])]),
  )
  shared_regions = [for region, calls in { for region in nonsensitive(sensitive(local.regions)) : region => true... } : region if length(calls) > 1]
}
