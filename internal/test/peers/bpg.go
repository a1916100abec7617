package peers

import "fmt"

// BPG is github.com/bpg/terraform-provider-proxmox.
var BPG = Peer{
	Name: "bpg", Variable: "BPG", Source: "terraform.local/bpg/proxmox", Resource: "proxmox_virtual_environment_vm",
	Provider: bpgProvider, VMs: bpgVMs,
}

func bpgProvider(endpoint, token string) string {
	return fmt.Sprintf(`provider "proxmox" {
  endpoint  = %q
  api_token = %q
  insecure  = true
}
`, endpoint, token)
}

func bpgVMs(f Fleet) string {
	return fmt.Sprintf(`resource "proxmox_virtual_environment_vm" "node" {
  count         = %d
  name          = %s
  vm_id         = %s
  node_name     = %s
  pool_id       = %s
  scsi_hardware = "virtio-scsi-single"

  clone {
    vm_id     = %d
    node_name = %q
    full      = true
  }
  agent {
    enabled = true
  }
  cpu {
    cores = %d
    type  = "host"
  }
  memory {
    dedicated = %d
  }
  disk {
    interface    = "scsi0"
    datastore_id = %[10]q
    size         = %[11]d
  }
  network_device {
    bridge = "vmbr0"
  }
  initialization {
    datastore_id = %[10]q
    ip_config {
      ipv4 {
        address = %[12]s
        gateway = %[13]q
      }
    }
  }
}
`, f.Count, f.NameHCL(), f.IDHCL(), f.HostHCL(), f.poolHCL(), f.TemplateID, f.TemplateHost, Cores, MemoryMiB, f.Storage, DiskGiB, AddressHCL, Gateway)
}
