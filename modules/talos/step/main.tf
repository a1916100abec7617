# One control plane's turn: its configuration, then the wait for its API server.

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
