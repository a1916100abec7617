# One control plane's turn: its configuration, then the wait for its API server.

terraform {
  required_providers {
    pve   = { source = "terraform.local/pve-k8s/pve" }
    talos = { source = "siderolabs/talos" }
  }
}

variable "nodes" {
  description = "The control plane whose turn this is, by name, or none."
  type        = map(object({ talos = string, kubernetes = string, patches = list(string) }))
}

variable "shared" {
  description = "What all control planes have in common."
  type = object({
    base       = string
    client     = object({ ca_certificate = string, client_certificate = string, client_key = string })
    kubeconfig = string
    apply_mode = string
    gate       = object({ enabled = bool, steady_seconds = number, timeout_seconds = number })
  })
}

resource "talos_machine_configuration_apply" "this" {
  for_each = var.nodes

  client_configuration        = var.shared.client
  node                        = each.value.talos
  machine_configuration_input = var.shared.base
  config_patches              = each.value.patches
  apply_mode                  = var.shared.apply_mode
}

resource "pve_talos_gate" "this" {
  for_each = { for name, node in var.nodes : name => node if var.shared.gate.enabled }

  revision        = talos_machine_configuration_apply.this[each.key].machine_configuration_hash
  kubernetes      = { kubeconfig = var.shared.kubeconfig, server = each.value.kubernetes }
  steady_seconds  = var.shared.gate.steady_seconds
  timeout_seconds = var.shared.gate.timeout_seconds
}
