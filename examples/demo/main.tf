# What `make demo` applies. The provider takes its endpoint and token from the PVE_* variables that pvesim writes.

variable "kubeconfig" {
  description = "The path of the kubeconfig for pvesim's API server, which it exports as PVE_KUBECONFIG."
  type        = string
}

variable "workers" {
  description = "How many workers to run. Lowering it drains the last ones and removes their VMs and Nodes."
  type        = number
  default     = 3
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "demo"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10" }

  control_plane = { count = 3 }
  worker_pools  = { general = { count = var.workers, address_block = 1, memory_mib = 8192 } }
  csi           = { storages = { local-lvm = { default = true } } } # The driver reaches every disk there.
  rollout       = { reboot = true, rebuild = true }

  # pvesim's VMs run nothing: they become Nodes of its own API server.
  kubernetes     = { config_path = var.kubeconfig }
  etcd           = { external = true }
  install_addons = false
}

output "nodes" {
  description = "Each node's VM, by name."
  value       = module.cluster.nodes
}
