# k3s on a private EVPN network, behind the Proxmox firewall. Only the API's address and the ingress pool
# are on a routed VLAN, through a second NIC. The hosts need FRR: see the guide to SDN.

variable "image_checksum" {
  description = "The image's line in the SHA256SUMS file beside it."
  type        = string
}

variable "admin_cidrs" {
  description = "Who may reach the Kubernetes API. The machine that runs this must be among them."
  type        = list(string)
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "prod"
  distribution       = "k3s"
  kubernetes_version = "1.34.3"
  storage            = "ceph-vm"

  image = {
    url      = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
    checksum = var.image_checksum
  }

  network = {
    sdn = { name = "prod", cidr = "10.20.0.0/24", hosts = ["pve1", "pve2", "pve3"] }
    dns = ["192.0.2.53"]

    external = {
      bridge       = "vmbr0"
      vlan         = 30
      cidr         = "198.51.100.0/24"
      gateway      = "198.51.100.1"
      api_vip      = "198.51.100.10"
      ingress_pool = ["198.51.100.20-198.51.100.29"]
    }
  }

  # Ports 80 and 443 are open to all, unless presets narrows them.
  firewall = {
    nat_cidrs = ["192.0.2.11-192.0.2.13"] # The hosts' uplinks, from which the nodes reach the API's address.
    presets   = { kubernetes_api = var.admin_cidrs }
    rules     = { mqtt = { protocol = "tcp", port = "8883", sources = ["192.0.2.0/24"] } }
  }

  control_plane = { count = 3 }
  worker_pools  = { general = { count = 2, address_block = 1, cores = 4, memory_mib = 8192 } }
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
