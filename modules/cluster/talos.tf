# Talos nodes boot with a whole machine configuration, and take later edits as patches through the
# Talos provider. modules/talos is the other half; this module does not require that provider.

locals {
  talos_nodes = { for name, node in local.nodes : name => node if local.has.talos }

  talos_host     = trimsuffix(trimprefix(local.layout.api_endpoint == null ? "" : local.layout.api_endpoint, "https://"), "/")
  talos_endpoint = can(regex(":\\d+$", local.talos_host)) ? "https://${local.talos_host}" : "https://${local.talos_host}:6443"

  # The machine configuration alone holds a static address. Proxmox's would stay beside a patched one.
  talos_networks = {
    for name, node in local.talos_nodes : name => [
      for nic in local.networks[name] : merge(nic, { address = nic.address == "dhcp" ? "dhcp" : "none", gateway = null })
    ]
  }
  talos_links = {
    for name, node in local.talos_nodes : name => [
      for index, nic in local.networks[name] :
      { address = nic.address, gateway = nic.gateway, mtu = nic.mtu, vip = index == 0 ? local.network.api_vip : null }
    ]
  }
  talos_addresses = {
    for name, node in local.talos_nodes : name => local.has.static_addresses ? local.layout.addresses[name] : local.vms[name].ipv4_address
  }

  # Talos's own is the endpoint, so a moved VIP would void every pod's token.
  talos_issuer = "https://kubernetes.default.svc"
}

data "pve_talos_config" "first_boot" {
  for_each = local.talos_nodes

  base                    = each.value.role == "control-plane" ? var.talos.control_plane_config : var.talos.worker_config
  hostname                = each.key
  networks                = local.talos_links[each.key]
  external                = local.external_routing
  dns                     = local.dns
  ntp                     = local.network.ntp
  endpoint                = local.talos_endpoint
  service_account_issuer  = local.talos_issuer
  pod_cidr                = local.network.pod_cidr
  service_cidr            = local.network.service_cidr
  labels                  = local.pools[each.value.pool].labels
  taints                  = local.pools[each.value.pool].taints
  external_cloud_provider = local.has.ccm
  schedulable             = local.layout.schedulable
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
  talos_user_data  = { for name, config in data.pve_talos_config.first_boot : name => config.machine_configuration }
  talos_kubernetes = local.brings_own_kubeconfig ? local.given_kubernetes : merge(local.given_kubernetes, { kubeconfig = var.talos_kubeconfig })
  talos_etcd = {
    for name, config in data.pve_talos_config.first_boot :
    name => local.brings_own_etcd ? local.given_etcd : merge(local.given_etcd, config.etcd)
    if contains(keys(local.control_planes), name)
  }
}

resource "pve_kubernetes_node_cleanup" "control_plane" {
  for_each = { for name, node in local.control_planes : name => node if local.has.talos }

  node_name  = each.key
  vm_id      = pve_k8s_node_vm.control_plane[each.key].vm_id
  vm_uuid    = pve_k8s_node_vm.control_plane[each.key].uuid
  kubernetes = local.talos_kubernetes
  etcd       = local.talos_etcd[each.key]
  drain      = var.drain
}

resource "pve_kubernetes_node_cleanup" "worker" {
  for_each = { for name, node in local.workers : name => node if local.has.talos }

  node_name  = each.key
  vm_id      = pve_k8s_node_vm.worker[each.key].vm_id
  vm_uuid    = pve_k8s_node_vm.worker[each.key].uuid
  kubernetes = local.talos_kubernetes
  drain      = var.drain

  # Workers go while there is still an API server to drain them through.
  depends_on = [pve_kubernetes_node_cleanup.control_plane]
}
