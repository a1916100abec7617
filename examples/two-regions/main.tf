# One cluster over two Proxmox clusters. Their networks must route to each other without NAT.
# The CSI driver's tokens reach every disk on local-lvm, so keep control planes and other people's guests off it.

variable "proxmox" {
  description = "How to reach the regions east and west."
  type        = map(object({ endpoint = string, api_token = string, ca_certificate = optional(string) }))
  sensitive   = true
}

provider "pve" {
  endpoint       = var.proxmox.east.endpoint
  api_token      = var.proxmox.east.api_token
  ca_certificate = var.proxmox.east.ca_certificate
}

provider "pve" {
  alias          = "west"
  endpoint       = var.proxmox.west.endpoint
  api_token      = var.proxmox.west.api_token
  ca_certificate = var.proxmox.west.ca_certificate
}

locals {
  kubernetes_version = "1.34.3"
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "prod"
  members            = [module.west.member]
  distribution       = "kubeadm"
  kubernetes_version = local.kubernetes_version
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10" }

  control_plane = { count = 3 }
  worker_pools  = { general = { count = 1, address_block = 1 } }
  csi           = { storages = { local-lvm = { default = true } } }
}

module "west" {
  source    = "../../modules/cluster"
  providers = { pve = pve.west }

  name               = "prod"
  name_prefix        = "prod-west"
  join               = module.cluster.join
  distribution       = "kubeadm"
  kubernetes_version = local.kubernetes_version
  template           = "ubuntu-cloudinit"
  storage            = "local-lvm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "198.51.100.0/24", gateway = "198.51.100.1" }

  worker_pools = { general = { count = 2, address_block = 1 } }
  csi          = { storages = { local-lvm = {} } }
}

output "kubeconfig" {
  description = "Save it with: tofu output -raw kubeconfig > ~/.kube/NAME.yaml"
  value       = module.cluster.kubeconfig
  sensitive   = true
}

output "nodes" {
  description = "Each node's VM, by name."
  value       = merge(module.cluster.nodes, module.west.nodes)
}
