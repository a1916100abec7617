output "problems" {
  value = provider::pve::cluster_addons({ addons = { cni = { enabled = false } } }).addon_problems # It suggests install.
}
