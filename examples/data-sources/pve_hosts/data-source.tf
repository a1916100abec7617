data "pve_hosts" "all" {}

output "free_memory_mib" {
  description = "What placement can still book on each host."
  value       = { for name, host in data.pve_hosts.all.hosts : name => host.memory_mib - host.committed_memory_mib }
}
