variable "kubeconfig" {
  description = "The administrator's kubeconfig, such as kubeconfig_raw of a talos_cluster_kubeconfig."
  type        = string
  sensitive   = true
}

resource "pve_k8s_node_vm" "node" {
  for_each = toset(["w-1", "w-2"])

  cluster  = "prod"
  name     = "prod-${each.key}"
  template = "talos"
}

# The kubeconfig exists only after the VMs do, so they cannot be given it themselves.
# Each cleanup refers to its VM, and so is destroyed before it.
resource "pve_kubernetes_node_cleanup" "node" {
  for_each = pve_k8s_node_vm.node

  node_name  = each.value.name
  vm_id      = each.value.vm_id
  vm_uuid    = each.value.uuid
  kubernetes = { kubeconfig = var.kubeconfig }
  drain      = { timeout = "15m" }
}

# A machine outside Proxmox: its Node is drained and deleted, and the machine keeps running.
resource "pve_kubernetes_node_cleanup" "metal" {
  node_name = "prod-metal-1"

  kubernetes = {
    config_path     = "~/.kube/prod.yaml"
    server          = "https://k8s.example.com:6443"
    tls_server_name = "kubernetes"
  }
}
