output "vm_id" {
  description = "The VM behind a Node: 120."
  value       = provider::pve::parse_provider_id("proxmox://pve-dc1/120").vm_id
}
