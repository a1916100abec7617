terraform {
  # Write-only attributes keep the join secrets out of the nodes' state.
  required_version = ">= 1.11"

  required_providers {
    pve = { source = "terraform.local/pve-k8s/pve" }
  }
}
