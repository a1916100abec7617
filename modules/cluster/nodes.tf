# Its arguments name no resource directly. If one did, any change to that resource, such as a renewed
# certificate, would put off the read until apply, and the plan could not rule out a rebuild.
data "pve_k8s_bootstrap" "pool" {
  for_each = toset([for node in local.nodes : node.pool if var.distribution != "talos"])

  distribution = var.distribution
  role         = each.key == "" ? "control-plane" : "worker"
  user_data    = local.pools[each.key].user_data != null ? local.pools[each.key].user_data : var.user_data
  vendor_data  = var.vendor_data

  secrets                 = local.bundle
  kubernetes_version      = local.bootstraps ? local.pool_versions[each.key] : null
  api_vip                 = local.bootstraps && each.key == "" ? var.network.api_vip : null
  schedulable             = local.bootstraps && each.key == "" ? local.schedulable : null
  pod_cidr                = local.bootstraps ? local.pod_cidr : null
  service_cidr            = local.bootstraps ? local.service_cidr : null
  external_cloud_provider = local.bootstraps ? local.has_ccm : null
  labels                  = length(local.pools[each.key].labels) > 0 ? local.pools[each.key].labels : null
  taints                  = length(local.pools[each.key].taints) > 0 ? local.pools[each.key].taints : null
  external                = local.external_routing
  ntp                     = var.network.ntp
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
      dns        = var.network.dns
      dns_search = var.network.dns_search
      mtu        = var.network.mtu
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
  wait_for = local.is_talos ? (local.static ? "running" : "address") : local.has_access ? "node" : null

  vms = merge(pve_k8s_node_vm.control_plane, pve_k8s_node_vm.worker)
}

# A node that an edit removes has no arguments left, so this is how that same edit reaches it.
data "pve_k8s_removal_policy" "this" {
  cluster              = var.name
  delete_local_volumes = try(var.drain.delete_local_volumes, null)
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
  cpu_type   = var.control_plane.cpu_type
  networks   = local.is_talos ? local.talos_networks[each.key] : local.networks[each.key]
  dns        = local.is_talos ? null : local.dns
  firewall   = local.firewalls["control-plane"]

  cloud_init = {
    username       = var.username
    ssh_keys       = var.ssh_keys
    user_data_wo   = local.first_boot[each.key].user_data
    vendor_data_wo = local.first_boot[each.key].vendor_data
    revision       = local.first_boot[each.key].revision

    revision_inputs_wo = local.first_boot[each.key].inputs
  }
  bootstrap = local.bootstraps ? {
    distribution            = var.distribution
    kubernetes_version      = each.value.kubernetes_version
    join_only               = local.joins
    ignore_preflight_errors = length(local.ignored_preflight_errors) > 0 ? local.ignored_preflight_errors : null
  } : null

  # A lone control plane holds the only copy of etcd. It stays outdated, and the workers can still be rebuilt.
  rollout    = merge(var.rollout, { rebuild = var.rollout.rebuild && (length(local.control_planes) > 1 || local.joins) })
  wait_for   = local.wait_for
  kubernetes = local.kubernetes
  etcd       = local.is_talos && local.has_access ? local.talos_etcd[each.key] : local.etcd
  drain      = var.drain
  timeouts   = var.timeouts

  # The records outlast the nodes in a destroy that stops halfway.
  depends_on = [terraform_data.fixed, terraform_data.k3s_settings, data.pve_privilege_report.begin, data.pve_k8s_removal_policy.this]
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
  cpu_type     = var.worker_pools[each.value.pool].cpu_type
  data_disks   = var.worker_pools[each.value.pool].data_disks
  pci_mappings = var.worker_pools[each.value.pool].pci_mappings
  networks     = local.is_talos ? local.talos_networks[each.key] : local.networks[each.key]
  dns          = local.is_talos ? null : local.dns
  firewall     = local.firewalls["worker"]

  cloud_init = {
    username       = var.username
    ssh_keys       = var.ssh_keys
    user_data_wo   = local.first_boot[each.key].user_data
    vendor_data_wo = local.first_boot[each.key].vendor_data
    revision       = local.first_boot[each.key].revision

    revision_inputs_wo = local.first_boot[each.key].inputs
  }
  bootstrap = local.bootstraps ? { distribution = var.distribution, kubernetes_version = each.value.kubernetes_version, join_only = null } : null

  rollout    = var.rollout
  wait_for   = local.wait_for
  kubernetes = local.kubernetes
  drain      = var.drain
  timeouts   = var.timeouts

  # Control planes, other regions' too, are created and rolled before the workers and destroyed after them.
  depends_on = [pve_k8s_node_vm.control_plane, pve_k8s_cluster.join_token, var.members]
}
