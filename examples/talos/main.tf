# A Talos cluster. The two modules feed each other, so neither may name the other in depends_on.

terraform {
  required_providers {
    pve = { source = "terraform.local/pve-k8s/pve" }
  }
}

variable "image" {
  description = "Talos's nocloud-amd64.raw.xz from the Image Factory, and its checksum."
  type        = object({ url = string, checksum = string })
}

module "cluster" {
  source = "../../modules/cluster"

  name         = "prod"
  distribution = "talos"
  image        = var.image
  storage      = "ceph-vm"
  network = {
    bridge     = "vmbr0"
    addressing = "static"
    cidr       = "10.20.0.0/24"
    gateway    = "10.20.0.1"
    dns        = ["10.20.0.1"]
    api_vip    = "10.20.0.10"
  }

  control_plane = { count = 3, cores = 4, memory_mib = 8192 }
  worker_pools  = { general = { count = 2, cores = 8, memory_mib = 16384, disk_gib = 80, address_block = 1 } }

  talos            = module.talos.configs
  talos_kubeconfig = module.talos.kubeconfig
}

module "talos" {
  source = "../../modules/talos"

  name               = "prod"
  talos_version      = "v1.12"
  kubernetes_version = "1.34.3"
  endpoint           = module.cluster.talos_endpoint
  nodes              = module.cluster.talos_nodes
}

output "kubeconfig" {
  value     = module.cluster.kubeconfig
  sensitive = true
}

output "talosconfig" {
  value     = module.talos.talosconfig
  sensitive = true
}
