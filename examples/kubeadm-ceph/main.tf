# kubeadm on three hosts with Ceph: the nodes' disks on shared storage, which puts the control planes
# under HA, and a pool of its own for ceph-csi. Making the Ceph client needs the provider's ssh (PVE_SSH_*).

variable "image_checksum" {
  description = "The image's line in the SHA256SUMS file beside it."
  type        = string
}

module "cluster" {
  source = "../../modules/cluster"

  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  storage            = "ceph-vm"

  image = {
    url      = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
    checksum = var.image_checksum
  }

  network = {
    bridge     = "vmbr0"
    addressing = "static"
    cidr       = "192.0.2.0/24"
    gateway    = "192.0.2.1"
    dns        = ["192.0.2.1"]
    ntp        = ["192.0.2.1"]
    api_vip    = "192.0.2.10"
  }

  control_plane = { count = 3, cores = 4, memory_mib = 8192 }
  worker_pools = {
    general = { count = 2, address_block = 1, cores = 8, memory_mib = 16384, disk_gib = 80 }
    batch   = { count = 1, address_block = 2, labels = { workload = "batch" }, taints = ["workload=batch:NoSchedule"] }
  }

  ceph    = { pool = { name = "prod-volumes" }, storage_class = { default = true } }
  rollout = { reboot = true, rebuild = true }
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

output "ceph_helm_values" {
  description = "Values for the Helm chart ceph-csi-rbd."
  value       = module.cluster.ceph_helm_values
  sensitive   = true
}
