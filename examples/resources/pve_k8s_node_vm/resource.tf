resource "pve_pool" "prod" {
  name = "prod"
}

resource "pve_k8s_node_vm" "node" {
  for_each = { cp-1 = 11, cp-2 = 12, cp-3 = 13 }

  cluster    = "prod"
  name       = "prod-${each.key}"
  role       = "control-plane"
  template   = "ubuntu-cloudinit"
  pool       = pve_pool.prod.name
  cores      = 4
  memory_mib = 8192
  disk_gib   = 40
  storage    = "local-lvm"

  networks = [{ bridge = "vmbr0", address = "192.0.2.${each.value}/24", gateway = "192.0.2.1" }]
  dns      = { servers = ["192.0.2.1"] }

  # A resize drains and restarts the nodes one at a time.
  rollout = { reboot = true }

  cloud_init = {
    user_data = <<-EOT
      #cloud-config
      packages: [qemu-guest-agent]
      runcmd:
        - systemctl start qemu-guest-agent
    EOT
  }
}
