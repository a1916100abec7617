variable "control_plane_config" {
  description = "The text of controlplane.yaml, from talosctl gen config."
  type        = string
  sensitive   = true
}

data "pve_talos_config" "cp_1" {
  base     = var.control_plane_config
  hostname = "prod-cp-1"
  endpoint = "https://10.20.0.10:6443"
  networks = [{ address = "10.20.0.11/24", gateway = "10.20.0.1", vip = "10.20.0.10" }]
  dns      = { servers = ["10.20.0.1"] }
}

resource "pve_k8s_node_vm" "cp_1" {
  cluster  = "prod"
  name     = "prod-cp-1"
  role     = "control-plane"
  template = "talos"
  wait_for = "running"

  # The machine configuration alone holds the address, so that a patch can change it.
  networks   = [{ bridge = "vmbr0", address = "none" }]
  cloud_init = { user_data = data.pve_talos_config.cp_1.machine_configuration, revision = "talos" }
}
