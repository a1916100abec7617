output "third_worker" {
  description = "192.0.2.63"
  value       = provider::pve::node_address("192.0.2.0/24", 1, 2)
}
