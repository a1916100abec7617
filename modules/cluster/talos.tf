variable "talos" {
  description = "With distribution = \"talos\", the Talos provider's machine configurations."
  type        = object({ control_plane_config = string, worker_config = string })
  default     = null
  sensitive   = true
}

locals {
  talos_user_data = {
    for name, node in local.nodes : name => node.role == "control-plane" ? var.talos.control_plane_config : var.talos.worker_config
    if var.distribution == "talos"
  }
}
