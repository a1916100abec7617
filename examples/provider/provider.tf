terraform {
  required_providers {
    pve = {
      source = "terraform.local/pve-k8s/pve"
    }
  }
}

variable "api_token" {
  description = "Proxmox API token, as user@realm!name=secret. Leave it out to use PVE_API_TOKEN."
  type        = string
  sensitive   = true
  default     = null
}

provider "pve" {
  endpoint           = "https://pve1.example.com:8006"
  fallback_endpoints = ["https://pve2.example.com:8006", "https://pve3.example.com:8006"]
  api_token          = var.api_token

  # A copy of /etc/pve/pve-root-ca.pem from any host.
  ca_certificate = "pve-root-ca.pem"

  # With this, destroying a node's VM drains the node and deletes its Node first.
  kubernetes = {
    config_path = "~/.kube/prod.yaml"
  }
}
