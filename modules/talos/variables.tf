variable "name" {
  description = "The cluster's name, as given to modules/cluster."
  type        = string
  nullable    = false
}

variable "talos_version" {
  description = "The Talos release that the configurations are generated for, as in v1.12. It installs nothing; keep it through upgrades of Talos."
  type        = string
  nullable    = false

  validation {
    condition     = try(tonumber(regex("^v1\\.(\\d+)(?:\\.\\d+)?$", var.talos_version)[0]) >= 12, false)
    error_message = "Set talos_version to v1.12 or later, as in \"v1.12\" or \"v1.13.9\"."
  }
}

variable "kubernetes_version" {
  description = "The Kubernetes version, as in 1.34.3. Upgrade with `talosctl upgrade-k8s`, then set it to match."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^v?\\d+\\.\\d+\\.\\d+$", var.kubernetes_version))
    error_message = "Give kubernetes_version all three numbers, as in \"1.34.3\"."
  }
}

variable "endpoint" {
  description = "The talos_endpoint output of modules/cluster."
  type        = string
  nullable    = false
}

variable "nodes" {
  description = "The talos_nodes output of modules/cluster."
  type        = map(object({ role = string, index = number, address = string, patches = list(string) }))
  nullable    = false

  validation {
    condition     = alltrue([for node in var.nodes : contains(range(9), node.index) if node.role == "control-plane"])
    error_message = "A control plane's index is from 0 to 8."
  }
}

variable "control_plane_patches" {
  description = "Your own patches to every control plane's configuration. Default: none. A change reaches them one at a time."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "worker_patches" {
  description = "Your own patches to every worker's configuration. Default: none. A change reaches them all at once."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "apply_mode" {
  description = "How Talos takes a changed configuration. no_reboot, the default, refuses one that needs a reboot, since nothing would drain the node; staged keeps it for the next, and auto reboots the node undrained."
  type        = string
  default     = "no_reboot"
  nullable    = false

  validation {
    condition     = contains(["no_reboot", "staged", "auto"], var.apply_mode)
    error_message = "Set apply_mode to no_reboot, staged or auto."
  }
}

variable "gate" {
  description = "The wait after each control plane, as on pve_talos_gate and with its defaults. enabled = false lets a repair reach every node of a cluster that is down."
  type        = any
  default     = {}
  nullable    = false
}

variable "reach" {
  description = "By node name, where to dial a node when not at its address: talos for its Talos API (its old address, while that changes), kubernetes for its API server's URL. Default: each node's address."
  type        = any
  default     = {}
  nullable    = false
}
