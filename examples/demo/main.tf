# What `make demo` applies. The provider takes its endpoint, token and kubeconfig from the
# PVE_* variables that pvesim writes.

terraform {
  required_providers {
    pve = { source = "terraform.local/pve-k8s/pve" }
  }
}

variable "workers" {
  description = "How many workers to run. Lowering it drains the last ones and removes their VMs and Nodes."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(51), var.workers)
    error_message = "Set workers to a whole number from 0 to 50."
  }
}

locals {
  cidr = "192.0.2.0/24"

  nodes = merge(
    { for i in range(3) : "demo-cp-${i + 1}" => { role = "control-plane", host_number = 11 + i, memory_mib = 4096 } },
    { for i in range(var.workers) : "demo-w-${i + 1}" => { role = "worker", host_number = 61 + i, memory_mib = 8192 } },
  )
}

resource "pve_pool" "demo" {
  name    = "demo"
  comment = "Kubernetes cluster demo"
}

resource "pve_k8s_node_vm" "node" {
  for_each = local.nodes

  cluster    = "demo"
  name       = each.key
  role       = each.value.role
  template   = "ubuntu-shared"
  pool       = pve_pool.demo.name
  storage    = "ceph-vm"
  cores      = 2
  memory_mib = each.value.memory_mib
  disk_gib   = 20
  wait_for   = "node"
  rollout    = { reboot = true, rebuild = true }
  etcd       = { external = true } # pvesim's VMs run none.

  networks = [{
    bridge  = "vmbr0"
    address = "${cidrhost(local.cidr, each.value.host_number)}/24"
    gateway = cidrhost(local.cidr, 1)
  }]
}

resource "pve_k8s_cluster" "demo" {
  name       = "demo"
  node_names = [for node in pve_k8s_node_vm.node : node.name]
}

output "nodes" {
  description = "Each node's VM, by name."
  value = {
    for name, node in pve_k8s_node_vm.node : name => {
      vm_id        = node.vm_id
      host         = node.host
      role         = node.role
      ipv4_address = node.ipv4_address
      provider_id  = node.provider_id
    }
  }
}
