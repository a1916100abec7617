# Lowering the count below also erases the local volumes of the nodes that go.
data "pve_k8s_removal_policy" "prod" {
  cluster              = "prod"
  delete_local_volumes = true
}

resource "pve_k8s_node_vm" "worker" {
  count = 2

  cluster  = "prod"
  name     = "prod-w-${count.index + 1}"
  template = "ubuntu-noble"

  depends_on = [data.pve_k8s_removal_policy.prod]
}
