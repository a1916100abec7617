terraform {
  required_providers {
    pve = { source = "terraform.local/pve-k8s/pve" }
  }
}
