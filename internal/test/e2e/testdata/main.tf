variable "image" {
  description = "Where the test serves the image, and how to prepare it."
  type = object({
    url      = string
    checksum = string
    prepare  = optional(object({ user_data = string, address = string, gateway = string, dns = list(string) }))
  })
}

variable "network" {
  description = "The module's network, but for the bridge."
  type = object({
    api_vip    = optional(string)
    addressing = optional(string)
    cidr       = optional(string)
    gateway    = optional(string)
    dns        = optional(list(string))
    ntp        = optional(list(string))
    ipv6       = optional(object({ cidr = optional(string) }))
  })
}

variable "api_endpoint" {
  description = "The load balancer, unless kube-vip announces the API's address."
  type        = string
  default     = null
}

variable "control_planes" {
  description = "How many control planes there are."
  type        = number
}

variable "workers" {
  description = "How many workers there are."
  type        = number
}

variable "generation" {
  description = "A number in the user data. Changing it rebuilds every node."
  type        = number
}

variable "package_repository" {
  description = "The mirror of Kubernetes' packages."
  type        = string
}

variable "kubernetes_version" {
  description = "The cluster's version."
  type        = string
}

variable "worker_version" {
  description = "The workers' version, where they stay behind."
  type        = string
  default     = null
}

variable "rebuild" {
  description = "Whether outdated nodes are rebuilt."
  type        = bool
}

variable "ssh_keys" {
  description = "The login keys."
  type        = list(string)
  default     = null
}

variable "labels" {
  description = "The workers' labels, beside their pool's."
  type        = map(string)
  default     = {}
}

variable "proxy" {
  description = "The module's proxy."
  type        = any
  default     = null
}

variable "registries" {
  description = "The module's registries."
  type        = any
  default     = null
}

variable "oidc" {
  description = "The module's oidc."
  type        = any
  default     = null
}

locals {
  kubeadm_config = join("---\n", [for document in [
    # No build of CoreDNS that is new enough for kubeadm is at hand.
    { kind = "InitConfiguration", skipPhases = ["addon/coredns"] },
    # kube-proxy's pod is privileged, and would resize the connection table of the kernel that the guests share.
    { kind = "KubeProxyConfiguration", conntrack = { maxPerCore = 0 } },
  ] : yamlencode(document)])

  user_data = {
    runcmd = ["echo generation ${var.generation} >>/var/log/first-boots"]
    write_files = [
      { path = "/etc/containerd/certs.d/_default/hosts.toml", content = "[host.\"http://mirror.test\"]\n" },
      {
        # A guest in namespaces may not be allowed to lower a process's OOM score.
        path    = "/etc/systemd/system/containerd.service.d/oom-score.conf"
        content = <<-EOT
          [Service]
          ExecStartPre=/bin/sh -c "sed '/sandbox_image/a restrict_oom_score_adj = true' /etc/containerd/config.toml >/run/containerd.toml"
          ExecStart=
          ExecStart=/usr/bin/containerd --config /run/containerd.toml
        EOT
      },
    ]
  }
}

module "cluster" {
  source = "./modules/cluster"

  name               = "e2e"
  distribution       = "kubeadm"
  kubernetes_version = var.kubernetes_version
  package_repository = var.package_repository
  image              = var.image
  storage            = "ceph-vm"
  network            = merge(var.network, { bridge = "vmbr0" })
  api_endpoint       = var.api_endpoint
  user_data          = "#cloud-config\n${yamlencode(local.user_data)}"
  rollout            = { rebuild = var.rebuild }
  ssh_keys           = var.ssh_keys
  proxy              = var.proxy
  registries         = var.registries
  oidc               = var.oidc

  control_plane = { count = var.control_planes, disk_gib = 8, kubeadm_config = local.kubeadm_config }
  worker_pools = {
    general = {
      count              = var.workers, cores = 1, memory_mib = 2048, disk_gib = 8, address_block = 1
      kubernetes_version = var.worker_version
      labels             = merge(var.labels, { "example.com/pool" = "general" })
    }
  }

  # Neither flannel nor the cloud controller manager is at hand.
  addons = { cni = { content = file("${path.module}/pod-network.yaml") } }
  ccm    = { enabled = false }
}

output "oidc_kubeconfig" {
  value = module.cluster.oidc_kubeconfig
}

output "kubeconfig" {
  value     = module.cluster.kubeconfig
  sensitive = true
}
