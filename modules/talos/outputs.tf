output "configs" {
  description = "For the talos input of modules/cluster."
  sensitive   = true
  value = {
    control_plane_config = data.talos_machine_configuration.role["controlplane"].machine_configuration
    worker_config        = data.talos_machine_configuration.role["worker"].machine_configuration
  }
}

output "kubeconfig" {
  description = "For the talos_kubeconfig input of modules/cluster. What uses it waits until every node has its configuration."
  sensitive   = true
  value       = local.kubeconfig

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
    module.control_plane_6, module.control_plane_7, module.control_plane_8, module.control_plane_9, talos_machine_configuration_apply.worker,
  ]
}

output "talosconfig" {
  description = "The configuration file of talosctl."
  sensitive   = true
  value       = data.talos_client_configuration.this.talos_config
}

output "inputs_checked" {
  description = "Always true. The plan fails here if gate or reach is wrong."
  value       = true

  precondition {
    condition     = local.input_problems == ""
    error_message = local.input_problems
  }
  precondition {
    condition     = try(length(setsubtract(keys(var.reach), keys(var.nodes))) == 0, true)
    error_message = "Each key of reach is a node's name. Remove those that are not."
  }
}
