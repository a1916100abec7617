# A cluster in a company's network: UEFI with Secure Boot, a /27, dual stack, a Ceph network with jumbo frames,
# a proxy, a registry mirror and single sign-on.

variable "mirror_password" {
  description = "The password of the mirror's robot account."
  type        = string
  sensitive   = true
}

variable "company_ca" {
  description = "The CA of the mirror and the issuer, as PEM text or a file's path."
  type        = string
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  storage            = "ceph-vm"
  tags               = ["kubernetes", "prod"]

  image = {
    url         = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
    checksum    = "https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS"
    secure_boot = true
    tpm         = true
  }

  network = {
    bridge     = "vmbr0"
    vlan       = 20
    addressing = "static"
    cidr       = "198.51.100.32/27"
    gateway    = "198.51.100.33"
    api_vip    = "198.51.100.42"
    dns        = ["192.0.2.53"]
    dns_search = []
    ipv6       = { cidr = "2001:db8:0:20::/64", gateway = "2001:db8:0:20::1" }
  }

  control_plane = { count = 3, cores = 4, memory_mib = 8192 }
  worker_pools = {
    general = {
      count          = 3
      address_block  = 1
      cores          = 8
      memory_mib     = 16384
      extra_networks = [{ bridge = "vmbr1", mtu = 9000, cidr = "203.0.113.0/24" }]
      data_disks     = { images = { size_gib = 100, mount_path = "/var/lib/containerd" } }
    }
  }

  proxy = { http = "http://proxy.example.com:3128", https = "http://proxy.example.com:3128", no_proxy = [".example.com"] }
  registries = {
    "docker.io" = {
      mirrors        = ["https://harbor.example.com/dockerhub"]
      ca_certificate = var.company_ca
      username       = "robot$prod"
      password       = var.mirror_password
    }
  }
  oidc = { issuer_url = "https://id.example.com", client_id = "kubernetes", username_claim = "email", groups_claim = "groups", ca_certificate = var.company_ca }

  rollout = { reboot = true, rebuild = true }
}

output "kubeconfig" {
  description = "The administrator's. Save it with: tofu output -raw kubeconfig > ~/.kube/NAME.yaml"
  value       = module.cluster.kubeconfig
  sensitive   = true
}

output "oidc_kubeconfig" {
  description = "For everybody else. It holds no secret."
  value       = module.cluster.oidc_kubeconfig
}
