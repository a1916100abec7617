data "pve_metallb_config" "ingress" {
  addresses = ["192.0.2.200-192.0.2.220", "192.0.2.240"]

  # The plan fails if the pool holds any of these.
  node_addresses = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
  gateway        = "192.0.2.1"
  api_vip        = "192.0.2.10"
  dhcp_range     = "192.0.2.100-192.0.2.199"
}

# Apply it after MetalLB, or beside it in the manifests of pve_k8s_cluster.
output "metallb_manifest" {
  value = data.pve_metallb_config.ingress.manifest
}
