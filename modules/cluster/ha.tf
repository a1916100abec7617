# Proxmox HA for the control planes. Kubernetes recovers from a lost worker better than HA would.

data "pve_hosts" "this" {
  count = var.control_plane.ha == null && length(local.control_planes) > 0 ? 1 : 0

  depends_on = [data.pve_privilege_report.begin]
}

locals {
  all_hosts = try(data.pve_hosts.this[0].hosts, {})
  ha_hosts  = var.control_plane.hosts != null ? var.control_plane.hosts : local.hosts
  ha_sites  = [for name, host in local.all_hosts : host if local.ha_hosts == null ? true : contains(local.ha_hosts, name)]

  # A host that is down reports no storages, and must not switch HA off just when it is needed.
  ha_nodes = [
    for name, node in local.control_planes : name
    if try(var.node_overrides[name].hosts, null) == null && coalesce(var.control_plane.ha,
      length(local.all_hosts) >= 3 && length(local.ha_sites) >= 2 &&
      anytrue([for host in local.all_hosts : try(host.storages[node.storage].shared, false)]) &&
      alltrue([for host in local.ha_sites : !host.online || can(host.storages[node.storage])])
    )
  ]
}

resource "pve_ha_group" "control_plane" {
  count = length(local.ha_nodes) > 0 ? 1 : 0

  name   = "${local.prefix}-cp"
  vm_ids = [for name in local.ha_nodes : pve_k8s_node_vm.control_plane[name].vm_id]
  hosts  = local.ha_hosts
}
