terraform {
  required_version = ">= 1.11"

  required_providers {
    pve   = { source = "terraform.local/pve-k8s/pve" }
    talos = { source = "siderolabs/talos", version = "~> 0.11.0" }
  }
}
