# Its arguments name no resource directly. If one did, any change to that resource, such as a renewed
# certificate, would put off the read until apply, and the plan could not rule out a rebuild.
data "pve_k8s_bootstrap" "pool" {
  for_each = { for key, pool in local.pools : key => pool.first_boot if !local.has.talos }

  distribution            = var.distribution
  secrets                 = local.bundle
  role                    = each.value.role
  kubernetes_version      = each.value.kubernetes_version
  api_vip                 = each.value.api_vip
  schedulable             = each.value.schedulable
  pod_cidr                = each.value.pod_cidr
  service_cidr            = each.value.service_cidr
  ipv6                    = each.value.ipv6
  external_cloud_provider = each.value.external_cloud_provider
  labels                  = each.value.labels
  taints                  = each.value.taints
  external                = each.value.external
  kube_vip_image          = each.value.kube_vip_image
  ntp                     = local.layout.network.ntp
  image_repository        = var.image_repository
  package_repository      = var.package_repository

  proxy      = local.proxy
  registries = var.registries
  oidc       = each.key == "" ? local.oidc : null

  vendor_data    = var.vendor_data
  user_data      = try(local.pool_inputs[each.key].user_data, null) != null ? local.pool_inputs[each.key].user_data : var.user_data
  kubeadm_config = try(local.pool_inputs[each.key].kubeadm_config, null)
  k3s_config     = try(local.pool_inputs[each.key].k3s_config, null)
}

locals {
  proxy = !local.has.proxy ? null : { http = try(var.proxy.http, null), https = try(var.proxy.https, null), no_proxy = local.layout.no_proxy }

  # Every API server has to accept the same tokens.
  oidc = [var.oidc, nonsensitive(sensitive(try(var.join.oidc, null)))][var.oidc == null ? 1 : 0]

  pool_inputs = merge({ "" = var.control_plane }, { for key in keys(local.pools) : key => var.worker_pools[key] if key != "" })

  # By pool, and with Talos by node. When a revision changes, its inputs tell what changes in place and what outdates the node.
  cloud_init = merge(local.talos_cloud_init, {
    for key, boot in data.pve_k8s_bootstrap.pool : key => {
      username       = var.username
      ssh_keys       = var.ssh_keys
      user_data_wo   = boot.rendered_user_data
      vendor_data_wo = boot.rendered_vendor_data
      revision       = sha256("${var.user_data_revision != null ? var.user_data_revision : boot.revision} ${local.layout.revision.settings}")

      revision_inputs_wo = tomap(merge(local.layout.revision.inputs, var.user_data_revision != null ? { user_data_revision = var.user_data_revision } : {
        for name, value in boot.revision_inputs : lookup(local.layout.revision.input_names, name, name) => value
      }))
    }
  })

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
  vm_id                     = local.nodes[each.key].vm_id
  vm_id_range               = local.nodes[each.key].vm_id_range
  hosts                     = local.nodes[each.key].hosts
  memory_overcommit_percent = var.memory_overcommit_percent

  cores      = local.nodes[each.key].cores
  memory_mib = local.nodes[each.key].memory_mib
  disk_gib   = local.nodes[each.key].disk_gib
  storage    = local.nodes[each.key].storage
  cpu_type   = local.nodes[each.key].cpu_type

  pci_mappings = local.nodes[each.key].pci_mappings
  usb_mappings = local.nodes[each.key].usb_mappings

  tags          = local.nodes[each.key].tags
  protection    = local.nodes[each.key].protection
  start_on_boot = local.nodes[each.key].start_on_boot

  networks      = local.nodes[each.key].networks
  guest_address = local.nodes[each.key].guest_address
  dns           = local.pools[each.value].dns
  firewall      = local.pools[each.value].firewall

  labels      = local.pools[each.value].metadata.labels
  taints      = local.pools[each.value].metadata.taints
  schedulable = local.pools[each.value].metadata.schedulable

  cloud_init = local.cloud_init[local.has.talos ? each.key : each.value]
  bootstrap  = local.pools[each.value].bootstrap
  rollout    = local.pools[each.value].rollout
  wait_for   = local.layout.wait_for
  kubernetes = local.kubernetes
  etcd       = local.has.talos && local.has.kubeconfig ? local.talos_etcd[each.key] : local.etcd
  drain      = var.drain
  timeouts   = var.timeouts

  # The records of fixed.tf outlast the nodes in a destroy that stops halfway.
  depends_on = [terraform_data.fixed, terraform_data.k3s_settings, data.pve_k8s_removal_policy.this, pve_sdn_network.this]
}

resource "pve_k8s_node_vm" "worker" {
  for_each = local.workers

  cluster                   = var.name
  cluster_id                = local.cluster_id
  name                      = each.key
  role                      = "worker"
  template                  = local.pool_templates[each.value]
  pool                      = local.pool
  vm_id                     = local.nodes[each.key].vm_id
  vm_id_range               = local.nodes[each.key].vm_id_range
  hosts                     = local.nodes[each.key].hosts
  spread_group              = "pool-${each.value}"
  memory_overcommit_percent = var.memory_overcommit_percent

  cores        = local.nodes[each.key].cores
  memory_mib   = local.nodes[each.key].memory_mib
  disk_gib     = local.nodes[each.key].disk_gib
  storage      = local.nodes[each.key].storage
  cpu_type     = local.nodes[each.key].cpu_type
  data_disks   = local.nodes[each.key].data_disks
  pci_mappings = local.nodes[each.key].pci_mappings
  usb_mappings = local.nodes[each.key].usb_mappings

  tags          = local.nodes[each.key].tags
  protection    = local.nodes[each.key].protection
  start_on_boot = local.nodes[each.key].start_on_boot

  networks      = local.nodes[each.key].networks
  guest_address = local.nodes[each.key].guest_address
  dns           = local.pools[each.value].dns
  firewall      = local.pools[each.value].firewall

  labels = local.pools[each.value].metadata.labels
  taints = local.pools[each.value].metadata.taints

  cloud_init = local.cloud_init[local.has.talos ? each.key : each.value]
  bootstrap  = local.pools[each.value].bootstrap
  rollout    = local.pools[each.value].rollout
  wait_for   = local.layout.wait_for
  kubernetes = local.kubernetes
  drain      = var.drain
  timeouts   = var.timeouts

  # Control planes, other regions' too, are created and rolled before the workers and destroyed after them.
  depends_on = [pve_k8s_node_vm.control_plane, pve_k8s_cluster.join_token, var.members, pve_sdn_network.this]
}
