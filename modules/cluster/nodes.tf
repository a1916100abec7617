# Its arguments name no resource directly. If one did, any change to that resource, such as a renewed
# certificate, would put off the read until apply, and the plan could not rule out a rebuild.
data "pve_k8s_bootstrap" "pool" {
  for_each = toset([for node in local.nodes : node.pool if var.distribution != "talos"])

  distribution = var.distribution
  role         = each.key == "" ? "control-plane" : "worker"
  user_data    = local.pools[each.key].user_data != null ? local.pools[each.key].user_data : var.user_data
  vendor_data  = var.vendor_data

  secrets                 = local.bundle
  kubernetes_version      = local.has.bootstrap ? local.pools[each.key].kubernetes_version : null
  api_vip                 = local.has.bootstrap && each.key == "" ? local.network.api_vip : null
  schedulable             = local.has.bootstrap && each.key == "" ? local.layout.schedulable : null
  pod_cidr                = local.has.bootstrap ? local.network.pod_cidr : null
  service_cidr            = local.has.bootstrap ? local.network.service_cidr : null
  external_cloud_provider = local.has.bootstrap ? local.has.ccm : null
  labels                  = length(local.pools[each.key].labels) > 0 ? local.pools[each.key].labels : null
  taints                  = length(local.pools[each.key].taints) > 0 ? local.pools[each.key].taints : null
  external                = local.external_routing
  ntp                     = local.network.ntp
  image_repository        = var.image_repository
  package_repository      = var.package_repository
  kube_vip_image          = each.key == "" ? var.kube_vip_image : null
  kubeadm_config          = local.pools[each.key].kubeadm_config
  k3s_config              = local.pools[each.key].k3s_config
}

locals {
  # A node with a revision looks at nothing else, so it has to cover the rest of the first boot too.
  # What is unset is left out, so that an input added later outdates no node.
  first_boot_settings = jsonencode({
    for name, value in {
      username   = var.username
      ssh_keys   = var.ssh_keys
      dns        = local.network.dns
      dns_search = local.network.dns_search
      mtu        = local.network.mtu
    } : name => value if value != null
  })

  # What each pool's revision is made from, under this module's names, for an outdated node's reason.
  revision_inputs = {
    for pool, bootstrap in data.pve_k8s_bootstrap.pool : pool => merge(
      { for name, value in jsondecode(local.first_boot_settings) : lookup(local.input_names, name, name) => jsonencode(value) },
      var.user_data_revision != null ? { user_data_revision = var.user_data_revision } : {
        for name, value in bootstrap.revision_inputs : lookup(local.input_names, name, name) => value
      },
    )
  }
  input_names = {
    dns                     = "network.dns"
    dns_search              = "network.dns_search"
    mtu                     = "network.mtu"
    ntp                     = "network.ntp"
    api_vip                 = "network.api_vip"
    external                = "network.external"
    external_cloud_provider = "ccm.enabled"
  }

  first_boot = {
    for name, node in local.nodes : name => var.distribution == "talos" ? {
      user_data   = local.talos_user_data[name]
      vendor_data = null
      revision    = "talos" # Later edits reach a Talos node through its API.
      inputs      = null
      } : {
      user_data   = data.pve_k8s_bootstrap.pool[node.pool].rendered_user_data
      vendor_data = data.pve_k8s_bootstrap.pool[node.pool].rendered_vendor_data
      revision    = sha256("${var.user_data_revision != null ? var.user_data_revision : data.pve_k8s_bootstrap.pool[node.pool].revision} ${local.first_boot_settings}")
      inputs      = tomap(local.revision_inputs[node.pool])
    }
  }

  # With these a control plane may be smaller than kubeadm asks.
  ignored_preflight_errors = jsondecode(nonsensitive(sensitive(jsonencode(distinct(flatten([
    for document in local.own_documents[""] : try([for check in document.nodeRegistration.ignorePreflightErrors : tostring(check)], [])
  ]))))))

  # Not Ready: the CNI and the CCM come after the nodes. Talos registers nothing until its etcd is bootstrapped.
  wait_for = local.has.talos ? (local.has.static_addresses ? "running" : "address") : local.has_access ? "node" : null

  vms = merge(pve_k8s_node_vm.control_plane, pve_k8s_node_vm.worker)
}

# A node that an edit removes has no arguments left, so this is how that same edit reaches it.
data "pve_k8s_removal_policy" "this" {
  cluster              = var.name
  delete_local_volumes = try(tobool(var.drain.delete_local_volumes), null)
}

resource "pve_k8s_node_vm" "control_plane" {
  for_each = local.control_planes

  cluster                   = var.name
  cluster_id                = local.cluster_id
  name                      = each.key
  role                      = "control-plane"
  template                  = local.template
  pool                      = local.pool
  vm_id                     = each.value.vm_id
  vm_id_range               = each.value.vm_id == null ? var.vm_id_range : null
  hosts                     = each.value.hosts
  memory_overcommit_percent = var.memory_overcommit_percent

  cores      = each.value.cores
  memory_mib = each.value.memory_mib
  disk_gib   = each.value.disk_gib
  storage    = each.value.storage
  cpu_type   = each.value.cpu_type
  networks   = local.has.talos ? local.talos_networks[each.key] : local.networks[each.key]
  dns        = local.has.talos ? null : local.dns
  firewall   = lookup(local.layout.firewalls, "control-plane", null)

  guest_address = local.has.talos && local.has.static_addresses ? local.layout.addresses[each.key] : null

  cloud_init = {
    username       = var.username
    ssh_keys       = var.ssh_keys
    user_data_wo   = local.first_boot[each.key].user_data
    vendor_data_wo = local.first_boot[each.key].vendor_data
    revision       = local.first_boot[each.key].revision

    revision_inputs_wo = local.first_boot[each.key].inputs
  }
  bootstrap = local.has.bootstrap ? {
    distribution            = var.distribution
    kubernetes_version      = local.pools[each.value.pool].kubernetes_version
    join_only               = local.has.join
    ignore_preflight_errors = length(local.ignored_preflight_errors) > 0 ? local.ignored_preflight_errors : null
  } : null

  # A lone control plane holds the only copy of etcd. It stays outdated, and the workers can still be rebuilt.
  rollout    = merge(local.layout.rollout, { rebuild = local.layout.rollout.rebuild && (length(local.control_planes) > 1 || local.has.join) })
  wait_for   = local.wait_for
  kubernetes = local.kubernetes
  etcd       = local.has.talos && local.has_access ? local.talos_etcd[each.key] : local.etcd
  drain      = var.drain
  timeouts   = var.timeouts

  # The records outlast the nodes in a destroy that stops halfway.
  depends_on = [terraform_data.fixed, terraform_data.k3s_settings, data.pve_k8s_removal_policy.this]
}

resource "pve_k8s_node_vm" "worker" {
  for_each = local.workers

  cluster                   = var.name
  cluster_id                = local.cluster_id
  name                      = each.key
  role                      = "worker"
  template                  = local.pool_templates[each.value.pool]
  pool                      = local.pool
  vm_id                     = each.value.vm_id
  vm_id_range               = each.value.vm_id == null ? var.vm_id_range : null
  hosts                     = each.value.hosts
  spread_group              = "pool-${each.value.pool}"
  memory_overcommit_percent = var.memory_overcommit_percent

  cores        = each.value.cores
  memory_mib   = each.value.memory_mib
  disk_gib     = each.value.disk_gib
  storage      = each.value.storage
  cpu_type     = each.value.cpu_type
  data_disks   = each.value.data_disks
  pci_mappings = each.value.pci_mappings
  networks     = local.has.talos ? local.talos_networks[each.key] : local.networks[each.key]
  dns          = local.has.talos ? null : local.dns
  firewall     = lookup(local.layout.firewalls, "worker", null)

  guest_address = local.has.talos && local.has.static_addresses ? local.layout.addresses[each.key] : null

  cloud_init = {
    username       = var.username
    ssh_keys       = var.ssh_keys
    user_data_wo   = local.first_boot[each.key].user_data
    vendor_data_wo = local.first_boot[each.key].vendor_data
    revision       = local.first_boot[each.key].revision

    revision_inputs_wo = local.first_boot[each.key].inputs
  }
  bootstrap = local.has.bootstrap ? { distribution = var.distribution, kubernetes_version = local.pools[each.value.pool].kubernetes_version, join_only = null } : null

  rollout    = local.layout.rollout
  wait_for   = local.wait_for
  kubernetes = local.kubernetes
  drain      = var.drain
  timeouts   = var.timeouts

  # Control planes, other regions' too, are created and rolled before the workers and destroyed after them.
  depends_on = [pve_k8s_node_vm.control_plane, pve_k8s_cluster.join_token, var.members]
}
