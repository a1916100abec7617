resource "pve_k8s_cluster" "prod" {
  name       = "prod"
  kubernetes = { config_path = "~/.kube/prod.yaml" }
  node_names = [for node in pve_k8s_node_vm.node : node.name]
}

output "kubeconfig" {
  description = "Known once every node is Ready."
  value       = pve_k8s_cluster.prod.kubeconfig
  sensitive   = true
}
