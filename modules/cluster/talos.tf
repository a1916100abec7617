# Talos nodes boot with a whole machine configuration, and take later edits as patches through the
# Talos provider. modules/talos is the other half; this module does not require that provider.

locals {
  talos_nodes = { for name, node in local.nodes : name => node.pool if local.has.talos }
}

data "pve_talos_config" "first_boot" {
  for_each = local.talos_nodes

  base                    = local.nodes[each.key].role == "control-plane" ? var.talos.control_plane_config : var.talos.worker_config
  hostname                = each.key
  networks                = local.nodes[each.key].talos_links
  dns                     = local.layout.dns
  ntp                     = local.layout.network.ntp
  endpoint                = local.layout.talos_endpoint
  schedulable             = local.layout.schedulable
  external                = local.pools[each.value].first_boot.external
  pod_cidr                = local.pools[each.value].first_boot.pod_cidr
  service_cidr            = local.pools[each.value].first_boot.service_cidr
  labels                  = local.pools[each.value].first_boot.labels
  taints                  = local.pools[each.value].first_boot.taints
  external_cloud_provider = local.has.ccm

  # Talos's own is the endpoint, so a moved VIP would void every pod's token.
  service_account_issuer = "https://kubernetes.default.svc"
}

# The provider id holds the VM's id, so it follows the first boot. It comes through a local: naming
# the VMs here would put off the read at every resize, and the Talos provider cannot plan unknown patches.
data "pve_talos_config" "running" {
  for_each = local.talos_nodes

  base        = data.pve_talos_config.first_boot[each.key].base
  hostname    = each.key
  provider_id = local.vms[each.key].provider_id
}

locals {
  talos_cloud_init = {
    for name, config in data.pve_talos_config.first_boot : name => {
      username     = var.username
      ssh_keys     = var.ssh_keys
      user_data_wo = config.machine_configuration
      revision     = "talos" # Later edits reach a Talos node through its API.
    }
  }
  talos_addresses = {
    for name in keys(local.talos_nodes) : name => local.has.static_addresses ? local.layout.addresses[name] : local.vms[name].ipv4_address
  }
  talos_etcd = {
    for name, config in data.pve_talos_config.first_boot :
    name => local.layout.access.own_etcd ? local.given_etcd : merge(local.given_etcd, config.etcd)
    if contains(keys(local.control_planes), name)
  }
}

resource "pve_kubernetes_node_cleanup" "control_plane" {
  for_each = { for name, pool in local.control_planes : name => pool if local.has.talos }

  node_name  = each.key
  vm_id      = pve_k8s_node_vm.control_plane[each.key].vm_id
  vm_uuid    = pve_k8s_node_vm.control_plane[each.key].uuid
  kubernetes = local.kubernetes_after_vms
  etcd       = local.talos_etcd[each.key]
  drain      = var.drain
}

resource "pve_kubernetes_node_cleanup" "worker" {
  for_each = { for name, pool in local.workers : name => pool if local.has.talos }

  node_name  = each.key
  vm_id      = pve_k8s_node_vm.worker[each.key].vm_id
  vm_uuid    = pve_k8s_node_vm.worker[each.key].uuid
  kubernetes = local.kubernetes_after_vms
  drain      = var.drain

  # Workers go while there is still an API server to drain them through.
  depends_on = [pve_kubernetes_node_cleanup.control_plane]
}
