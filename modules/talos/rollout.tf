# Control planes take a change one at a time, and then the workers. Terraform cannot order the
# instances of one block, so each of the nine possible control planes has a block of its own. Each
# names all before it, since an order does not carry through a block that has no node.

locals {
  steps = [for index in range(9) : { for name, node in local.control_planes : name => node if node.index == index }]
  shared = {
    base       = data.talos_machine_configuration.role["controlplane"].machine_configuration
    client     = local.client
    kubeconfig = local.kubeconfig
    apply_mode = var.apply_mode
    gate = {
      enabled         = try(tobool(var.gate.enabled), null) != false
      steady_seconds  = try(tonumber(var.gate.steady_seconds), null)
      timeout_seconds = try(tonumber(var.gate.timeout_seconds), null)
    }
  }
}

module "control_plane_1" {
  source = "./step"
  nodes  = local.steps[0]
  shared = local.shared
}

module "control_plane_2" {
  source = "./step"
  nodes  = local.steps[1]
  shared = local.shared

  depends_on = [module.control_plane_1]
}

module "control_plane_3" {
  source = "./step"
  nodes  = local.steps[2]
  shared = local.shared

  depends_on = [module.control_plane_1, module.control_plane_2]
}

module "control_plane_4" {
  source = "./step"
  nodes  = local.steps[3]
  shared = local.shared

  depends_on = [module.control_plane_1, module.control_plane_2, module.control_plane_3]
}

module "control_plane_5" {
  source = "./step"
  nodes  = local.steps[4]
  shared = local.shared

  depends_on = [module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4]
}

module "control_plane_6" {
  source = "./step"
  nodes  = local.steps[5]
  shared = local.shared

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
  ]
}

module "control_plane_7" {
  source = "./step"
  nodes  = local.steps[6]
  shared = local.shared

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
    module.control_plane_6,
  ]
}

module "control_plane_8" {
  source = "./step"
  nodes  = local.steps[7]
  shared = local.shared

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
    module.control_plane_6, module.control_plane_7,
  ]
}

module "control_plane_9" {
  source = "./step"
  nodes  = local.steps[8]
  shared = local.shared

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
    module.control_plane_6, module.control_plane_7, module.control_plane_8,
  ]
}

resource "talos_machine_configuration_apply" "worker" {
  for_each = local.workers

  client_configuration        = local.client
  node                        = each.value.talos
  machine_configuration_input = data.talos_machine_configuration.role["worker"].machine_configuration
  config_patches              = each.value.patches
  apply_mode                  = var.apply_mode

  depends_on = [
    module.control_plane_1, module.control_plane_2, module.control_plane_3, module.control_plane_4, module.control_plane_5,
    module.control_plane_6, module.control_plane_7, module.control_plane_8, module.control_plane_9,
  ]
}
