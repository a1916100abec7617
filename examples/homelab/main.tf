# k3s on one Proxmox host. The provider takes its endpoint and token from PVE_ENDPOINT and PVE_API_TOKEN.

variable "image_checksum" {
  description = "The image's line in the SHA256SUMS file beside it."
  type        = string
}

variable "ssh_keys" {
  description = "Public keys for the image's login user."
  type        = list(string)
  default     = null
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "home"
  distribution       = "k3s"
  kubernetes_version = "1.34.3"
  storage            = "local-lvm"
  ssh_keys           = var.ssh_keys

  image = {
    url      = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
    checksum = var.image_checksum
  }

  # The lone control plane's own address, 192.0.2.11, serves the API. Set api_vip now if you may want three later.
  network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", dns = ["192.0.2.1"] }

  control_plane = { count = 1, schedulable = true }
  worker_pools  = { general = { count = 2, address_block = 1, cores = 4, memory_mib = 8192 } }

  # The driver's token reaches every disk on this storage: the control plane's, with the cluster's CA keys,
  # and those of your other guests. The plan warns of it. A second storage for the volumes avoids that.
  csi = { storages = { local-lvm = { default = true } } }
}

output "kubeconfig" {
  description = "Save it with: tofu output -raw kubeconfig > ~/.kube/NAME.yaml"
  value       = module.cluster.kubeconfig
  sensitive   = true
}

output "nodes" {
  description = "Each node's VM, by name."
  value       = module.cluster.nodes
}
