package peers

import (
	"fmt"
	"strings"
)

// Telmate is github.com/Telmate/terraform-provider-proxmox, tuned for speed: it works on as many
// VMs at once as the CLI asks for, and has no fixed waits.
var Telmate = Peer{
	Name: "Telmate", Variable: "TELMATE", Source: "terraform.local/telmate/proxmox", Resource: "proxmox_vm_qemu",
	Provider: telmateProvider, VMs: telmateVMs,
}

func telmateProvider(endpoint, token string) string {
	id, secret, _ := strings.Cut(token, "=")
	return fmt.Sprintf(`provider "proxmox" {
  pm_api_url          = %q
  pm_api_token_id     = %q
  pm_api_token_secret = %q
  pm_tls_insecure     = true
  pm_parallel         = 10
}
`, strings.TrimSuffix(endpoint, "/")+"/api2/json", id, secret)
}

// For an empty second plan it needs power_state, the disks in the order of their slots, a format, and the
// startup_shutdown block that it reads back.
func telmateVMs(f Fleet) string {
	return fmt.Sprintf(`resource "proxmox_vm_qemu" "node" {
  count           = %d
  name            = %s
  vmid            = %s
  target_node     = %s
  pool            = %s
  clone_id        = %d
  full_clone      = true
  clone_wait      = 0
  additional_wait = 0
  power_state     = "running"
  agent           = 1
  skip_ipv6       = true
  scsihw          = "virtio-scsi-single"
  boot            = "order=scsi0"
  memory          = %[8]d
  ipconfig0       = "ip=${%[11]s},gw=%[12]s"

  cpu {
    cores = %[7]d
    type  = "host"
  }
  disk {
    slot    = "ide2"
    type    = "cloudinit"
    storage = %[9]q
  }
  disk {
    slot    = "scsi0"
    storage = %[9]q
    size    = "%[10]dG"
    format  = "raw"
  }
  network {
    id     = 0
    model  = "virtio"
    bridge = "vmbr0"
  }
  startup_shutdown {
    order            = -1
    shutdown_timeout = -1
    startup_delay    = -1
  }
}
`, f.Count, f.NameHCL(), f.IDHCL(), f.HostHCL(), f.poolHCL(), f.TemplateID, Cores, MemoryMiB, f.Storage, DiskGiB, AddressHCL, Gateway)
}
