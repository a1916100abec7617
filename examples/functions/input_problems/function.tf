output "problems" {
  value = provider::pve::input_problems({ addons = { cni = { enabled = false } } }) # It suggests install.
}
