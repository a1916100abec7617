variable "image_url" {
  description = "Where the test serves the image."
  type        = string
}

variable "image_checksum" {
  description = "The image's checksum."
  type        = string
}

variable "workers" {
  description = "How many workers there are."
  type        = number
}

locals {
  kubeadm_timeouts = { controlPlaneComponentHealthCheck = "15m", kubernetesAPICall = "5m" }
  long_lease = {
    extraArgs = [{ name = "leader-elect-lease-duration", value = "130s" }, { name = "leader-elect-renew-deadline", value = "120s" }]
  }

  # Emulation is too slow for kubeadm's time limits, and for the leases of the controllers.
  kubeadm_config = join("---\n", [for document in [
    { kind = "InitConfiguration", timeouts = local.kubeadm_timeouts, skipPhases = ["addon/coredns"] },
    { kind = "ClusterConfiguration", controllerManager = local.long_lease, scheduler = local.long_lease },
  ] : yamlencode(document)])
}

module "cluster" {
  source = "./modules/cluster"

  name               = "e2e"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "10.20.0.0/24", gateway = "10.20.0.1" }

  image = {
    url      = var.image_url
    checksum = var.image_checksum
    prepare = {
      user_data = "#!/bin/sh\ncat /etc/machine-id >>/etc/prepared-by\n"
      address   = "10.20.0.2/24"
      gateway   = "10.20.0.1"
    }
  }

  control_plane = { count = 1, cores = 2, memory_mib = 3072, disk_gib = 8, kubeadm_config = local.kubeadm_config }
  worker_pools = {
    general = { count = var.workers, cores = 1, memory_mib = 2048, disk_gib = 8, address_block = 1, labels = { "example.com/pool" = "general" } }
  }

  # The guests can pull neither kube-vip nor an add-on. A bridge on each node stands for the CNI.
  api_endpoint   = "10.20.0.11"
  install_addons = false
  ccm            = { enabled = false }
  user_data = "#cloud-config\n${yamlencode({
    runcmd = ["echo ran >>/var/log/first-boots"]
    write_files = [{
      path = "/etc/cni/net.d/10-bridge.conflist"
      content = jsonencode({
        cniVersion = "1.0.0"
        name       = "pods"
        plugins    = [{ type = "bridge", isDefaultGateway = true, ipMasq = true, ipam = { type = "host-local", subnet = "10.244.0.0/24" } }]
      })
    }]
  })}"

  timeouts = { create = "25m", update = "25m", delete = "15m" }
}

output "kubeconfig" {
  value     = module.cluster.kubeconfig
  sensitive = true
}
