# Workers for a cluster whose control plane runs elsewhere, such as a managed service's.

variable "join_file" {
  description = "The path of the cloud-init file with which the service joins a machine."
  type        = string
}

variable "kubeconfig" {
  description = "The path of a kubeconfig for that cluster. With it a worker is drained before it is removed."
  type        = string
}

module "cluster" {
  source = "../../modules/cluster"

  name         = "edge"
  distribution = "custom"
  template     = "ubuntu-cloudinit"
  storage      = "local-lvm"
  network      = { bridge = "vmbr0" }
  kubernetes   = { config_path = var.kubeconfig }
  worker_pools = { general = { count = 2, cores = 4, memory_mib = 8192 } }

  # A fresh token in the file then outdates no worker.
  user_data          = file(var.join_file)
  user_data_revision = "1"
}

output "nodes" {
  description = "Each node's VM, by name."
  value       = module.cluster.nodes
}
