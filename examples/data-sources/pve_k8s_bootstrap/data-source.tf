resource "pve_k8s_secrets" "prod" {
  cluster      = "prod"
  distribution = "kubeadm"
  endpoint     = "10.0.0.10"
}

data "pve_k8s_bootstrap" "worker" {
  distribution       = "kubeadm"
  role               = "worker"
  kubernetes_version = "1.34.3"
  secrets            = pve_k8s_secrets.prod.bundle

  labels = { "example.com/pool" = "general" }

  # Runs before the bootstrap.
  user_data = <<-EOT
    #cloud-config
    packages: [nfs-common]
  EOT
}

resource "pve_k8s_node_vm" "worker" {
  cluster  = "prod"
  name     = "prod-w-1"
  role     = "worker"
  template = "ubuntu-cloudinit"

  # With this on every node, one control plane initialises the cluster and versions are checked.
  bootstrap = {
    distribution       = data.pve_k8s_bootstrap.worker.distribution
    kubernetes_version = data.pve_k8s_bootstrap.worker.kubernetes_version
  }

  cloud_init = {
    user_data = data.pve_k8s_bootstrap.worker.rendered_user_data
    revision  = data.pve_k8s_bootstrap.worker.revision
  }
}
