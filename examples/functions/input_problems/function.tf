output "problems" {
  value = provider::pve::input_problems({ gate = { enable = false } }) # It suggests enabled.
}
