# Proxmox HA for the control planes. Kubernetes recovers from a lost worker better than HA would.
# The layout cannot settle this, since it depends on the hosts, their storages and their bridges.

data "pve_hosts" "this" {
  count = local.layout.ha.enabled != false && length(local.control_planes) > 0 ? 1 : 0

  networks = local.layout.ha.networks
}

locals {
  # A host that is down still lists its storages, and is taken to have the networks.
  listed_hosts  = try(data.pve_hosts.this[0].hosts, {})
  all_hosts     = { for name, host in local.listed_hosts : name => host if local.layout.ha.enabled == null }
  allowed_hosts = [for name in keys(local.all_hosts) : name if local.layout.ha.hosts == null ? true : contains(local.layout.ha.hosts, name)]

  movable_storages = {
    for name, storage in local.layout.ha.storages : name => storage
    if local.layout.ha.enabled != null ? local.layout.ha.enabled : anytrue([for host in local.all_hosts : try(host.storages[storage].shared, false)])
  }
  able_hosts = [
    for name in local.allowed_hosts : name
    if length(setsubtract(values(local.movable_storages), keys(local.all_hosts[name].storages))) == 0 && local.all_hosts[name].has_networks
  ]

  could_have_ha = length(local.all_hosts) >= 3 && length(local.allowed_hosts) >= 2
  ha_nodes      = [for name in keys(local.movable_storages) : name if coalesce(local.layout.ha.enabled, local.could_have_ha && length(local.able_hosts) >= 2)]

  # Only control_plane.ha = true gets here with local storage. Proxmox can replicate ZFS, and no other.
  local_storages = distinct([
    for name in local.ha_nodes : local.movable_storages[name]
    if anytrue([for host in local.listed_hosts : !try(host.storages[local.movable_storages[name]].shared, true)])
  ])
  replicated_storages = [
    for storage in local.local_storages : storage
    if anytrue([for host in local.listed_hosts : try(host.storages[storage].type, "") == "zfspool"])
  ]
  unshared_storages = setsubtract(local.local_storages, local.replicated_storages)

  ha_needs = alltrue([for host in local.listed_hosts : host.has_networks]) ? [] : ["the bridge, VLAN or MTU of one of their networks"]
  ha_hosts = [for name in keys(local.listed_hosts) : name if local.layout.ha.hosts == null ? true : contains(local.layout.ha.hosts, name)]
  usable_hosts = [
    for name in local.ha_hosts : name
    if length(setsubtract(local.replicated_storages, keys(local.listed_hosts[name].storages))) == 0 && local.listed_hosts[name].has_networks
  ]
}

resource "pve_ha_group" "control_plane" {
  count = length(local.ha_nodes) > 0 ? 1 : 0

  name   = "${local.layout.prefix}-cp"
  vm_ids = [for name in local.ha_nodes : pve_k8s_node_vm.control_plane[name].vm_id]
  hosts = (
    length(local.able_hosts) < length(local.allowed_hosts) ? toset(local.able_hosts) :
    length(local.usable_hosts) < length(local.ha_hosts) ? toset(local.usable_hosts) : local.layout.ha.hosts
  )
  replicate = length(local.replicated_storages) > 0 ? true : null

  lifecycle {
    precondition {
      condition     = length(local.listed_hosts) < 2 || length(local.unshared_storages) == 0
      error_message = "control_plane.ha: HA cannot start a control plane on another host, since ${join(" and ", local.unshared_storages)} is local to each. Set control_plane.storage to a shared storage or to ZFS, or remove control_plane.ha."
    }
    precondition {
      condition     = length(local.ha_hosts) < 2 || length(local.usable_hosts) >= 2
      error_message = "control_plane.ha: HA has no second host for the control planes, since ${join(" or ", concat(local.replicated_storages, local.ha_needs))} is missing on ${join(", ", setsubtract(local.ha_hosts, local.usable_hosts))}. Add it to a second host, or remove control_plane.ha."
    }
  }
}

check "control_planes_have_hosts_for_ha" {
  assert {
    condition     = !local.could_have_ha || length(local.able_hosts) >= 2
    error_message = "The control planes are not under Proxmox HA, because ${join(" or ", concat(distinct(values(local.movable_storages)), local.ha_needs))} is missing on ${join(", ", setsubtract(local.allowed_hosts, local.able_hosts))}. Enable it on a second host, or set control_plane.ha = false."
  }
}
