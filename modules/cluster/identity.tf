# What tells this cluster from another of its name, and its destroy from that of one node.

locals {
  # It is random, and made before any node. A join output from before it had one gives none.
  cluster_id = local.has.join ? nonsensitive(sensitive(var.join.cluster_id)) : terraform_data.fixed.id
}

# Destroying it declares a teardown, so only the call that founds a cluster has one. Nodes that joined
# another's cluster always leave within their disruption budgets.
# It must not depend on a node, or `destroy -target` of that node would destroy it too.
resource "pve_k8s_teardown" "this" {
  count = local.founds && (local.has_access || local.has.talos) ? 1 : 0

  cluster    = var.name
  cluster_id = local.cluster_id
  kubernetes = local.kubernetes

  depends_on = [data.pve_k8s_removal_policy.this]
}

# pve_k8s_secrets refuses new CAs, but is not asked when a distribution without any takes its place.
resource "terraform_data" "distribution" {
  input = var.distribution

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input == var.distribution
      error_message = "A cluster's distribution cannot change: its nodes and its CAs belong to ${self.input}. Set distribution back to \"${self.input}\". For ${var.distribution}, add a second call of the module, or destroy this cluster first."
    }
  }
}
