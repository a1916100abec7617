locals {
  layout = provider::pve::cluster_layout({
    name               = "prod"
    distribution       = "k3s"
    kubernetes_version = "1.34.3"
    template           = "ubuntu"
    storage            = "ceph-vm"
    network            = { bridge = "vmbr0", api_vip = "192.0.2.10" }
    control_plane      = { count = 3 }
  })
}

output "node_names" {
  value = keys(local.layout.nodes) # prod-cp-1, prod-cp-2 and prod-cp-3
}
