output "provider_id" {
  description = "The kubelet's --provider-id: proxmox://pve-dc1/120."
  value       = provider::pve::provider_id("pve-dc1", 120)
}
