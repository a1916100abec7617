output "anchor" {
  description = "A /32 in 169.254.32.0/20, for the node's second NIC"
  value       = provider::pve::anchor_address("169.254.32.0/20", "prod", "prod-cp-1")
}
