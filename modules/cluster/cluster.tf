# A worker that is added or rebuilt joins with the current token, so a rotated one has to be in the
# cluster before the workers are touched. Everything else waits for them, below.
resource "pve_k8s_cluster" "join_token" {
  count = local.has.join_token ? 1 : 0

  name       = var.name
  cluster_id = local.cluster_id
  kubernetes = local.kubernetes
  teardown   = false
  manifests  = { join-token = { content = pve_k8s_secrets.this[0].join_manifest } }

  depends_on = [pve_k8s_node_vm.control_plane]
}

# A roll waits until its node can run pods, and pve_k8s_cluster.this waits for the roll. So an edit
# that mends the CCM or the CNI of a running cluster is applied here too, beside the nodes.
resource "pve_k8s_cluster" "node_addons" {
  count = local.has.cluster && local.has.kubeconfig ? 1 : 0

  name       = var.name
  cluster_id = local.cluster_id
  kubernetes = local.kubernetes
  if_running = true
  manifests  = local.node_addon_manifests
  timeouts   = { create = try(var.timeouts.create, null), update = try(var.timeouts.update, null) }
}

resource "pve_k8s_cluster" "this" {
  count = local.has.cluster ? 1 : 0

  name        = var.name
  cluster_id  = local.cluster_id
  kubernetes  = local.kubernetes_after_vms
  teardown    = false # That is pve_k8s_teardown's job.
  node_names  = concat([for node in local.vms : node.name], flatten([for member in var.members : nonsensitive(member.node_names)]))
  machine_ids = { for name, node in local.vms : name => node.uuid }
  wait_for    = local.with_manifests.wait_for
  manifests   = local.manifests
  timeouts    = { create = try(var.timeouts.create, null), update = try(var.timeouts.update, null) }

  depends_on = [pve_k8s_cluster.node_addons, pve_kubernetes_node_cleanup.control_plane, pve_kubernetes_node_cleanup.worker, pve_ha_group.control_plane]
}

# Destroying it declares a teardown, so only the call that creates a cluster has one. Nodes that joined
# another's cluster always leave within their disruption budgets.
# It must not depend on a node, or `destroy -target` of that node would destroy it too.
resource "pve_k8s_teardown" "this" {
  count = local.has.cluster ? 1 : 0

  cluster    = var.name
  cluster_id = local.cluster_id
  kubernetes = local.kubernetes

  depends_on = [data.pve_k8s_removal_policy.this]
}
