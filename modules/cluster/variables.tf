# The cluster as a whole. docs/guides/module.md is the reference.

variable "name" {
  description = "The Kubernetes cluster's name. It also names the pool, the nodes and the tokens. It cannot change later."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$", var.name))
    error_message = "Set name to at most 40 lower-case letters, digits and inner hyphens, with a letter first, as in \"prod\"."
  }
}

variable "distribution" {
  description = "kubeadm, k3s, talos, or custom for user data that was made elsewhere."
  type        = string
  nullable    = false

  validation {
    condition     = contains(["kubeadm", "k3s", "talos", "custom"], var.distribution)
    error_message = "Set distribution to kubeadm, k3s, talos or custom."
  }
}

variable "kubernetes_version" {
  description = "The version to install, as in 1.34.3. Required for kubeadm and k3s. Raising it with rollout.rebuild upgrades the cluster, control planes first."
  type        = string
  default     = null

  validation {
    condition     = var.kubernetes_version != null || !contains(["kubeadm", "k3s"], var.distribution)
    error_message = "Set kubernetes_version, as in \"1.34.3\". It has no default, so that nothing but your own edit upgrades the cluster."
  }
  validation {
    condition     = var.kubernetes_version == null || can(regex(local.version_pattern, var.kubernetes_version))
    error_message = "Give kubernetes_version all three numbers, as in \"1.34.3\"."
  }
}

variable "image" {
  description = "The cloud image to make a template from: url or path, and checksum. storage receives the download; the rest is as on pve_k8s_template. Set this or template. A new image marks the nodes outdated."
  type = object({
    url      = optional(string)
    path     = optional(string)
    checksum = optional(string)
    download = optional(string)
    storage  = optional(string)
    disk_gib = optional(number)
    prepare = optional(object({
      user_data = optional(string)
      revision  = optional(string)
      address   = optional(string)
      gateway   = optional(string)
      dns       = optional(list(string))
      timeout   = optional(string)
    }))

    # Refused, as on control_plane.
    sha256 = optional(string)
  })
  default = null

  validation {
    condition     = try(var.image.sha256, null) == null
    error_message = "image has no sha256. Write checksum = \"sha256:…\"."
  }
  validation {
    condition     = !local.on_sdn || try(coalesce(var.image.prepare.address, "dhcp") != "dhcp", true)
    error_message = "image.prepare boots the template once on network.sdn, which has no DHCP. Set image.prepare.address to a free one of that network's first ten addresses, with its prefix length."
  }
  validation {
    condition     = (var.image == null) != (var.template == null)
    error_message = "Set either image, from which the module makes a template, or template, the name or id of one that exists."
  }
}

variable "template" {
  description = "An existing template's name, id or ref, in place of image. Naming another marks the nodes outdated."
  type        = string
  default     = null
}

variable "storage" {
  description = "The Proxmox storage for the template and the nodes' disks. Changing it needs rollout.replace."
  type        = string
  nullable    = false
}

variable "hosts" {
  description = "The Proxmox hosts that the cluster may use. Default: all, or network.sdn.hosts. Leaving out one that holds a node needs rollout.replace."
  type        = set(string)
  default     = null
}

variable "pool" {
  description = "An existing Proxmox pool for the VMs. Default: one that the module makes. Changing it moves them."
  type        = string
  default     = null
}

variable "vm_id_range" {
  description = "Where new nodes and templates take their ids from. Default: 1000 to 8999 for nodes, 9000 to 9998 for templates. Changing it touches no VM."
  type        = object({ from = number, to = number })
  default     = null
}

variable "memory_overcommit_percent" {
  description = "How far placement may book a host past its memory, in percent. Default 0. Changing it moves no node."
  type        = number
  default     = null
}

variable "username" {
  description = "The nodes' login user. Default: the image's. Changing it marks the nodes outdated."
  type        = string
  default     = null
}

variable "ssh_keys" {
  description = "Public keys for that user. Default: the template's. Changing them marks the nodes outdated."
  type        = list(string)
  default     = null
}

variable "user_data" {
  description = "Your own cloud-config or script for every node whose pool has none. It is merged into the distribution's, or with custom passed on as it is. Default: none. Changing it marks those nodes outdated."
  type        = string
  default     = null
  sensitive   = true
}

variable "vendor_data" {
  description = "With custom, vendor data for every node. Default: none. Changing it marks the nodes outdated."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = var.vendor_data == null || var.distribution == "custom"
    error_message = "vendor_data is for distribution = \"custom\". Put your own cloud-config in user_data."
  }
}

variable "user_data_revision" {
  description = "With custom, any text. When set, its change marks the nodes outdated, and a change of user_data or vendor_data, such as a fresh join token, does not. Default: none."
  type        = string
  default     = null

  validation {
    condition     = var.user_data_revision == null || var.distribution == "custom"
    error_message = "user_data_revision is for distribution = \"custom\". Remove it."
  }
}

variable "image_repository" {
  description = "A registry mirror for the distribution's own container images. Default: the makers' registry. Changing it marks the nodes outdated."
  type        = string
  default     = null
}

variable "package_repository" {
  description = "A mirror of the distribution's packages, as on pve_k8s_bootstrap. Default: the makers' site. Changing it outdates no node."
  type        = string
  default     = null
}

variable "kube_vip_image" {
  description = "kube-vip's image with its tag. Default: the one that pve_k8s_bootstrap pins. Changing it marks the control planes outdated, if they announce a virtual address."
  type        = string
  default     = null
}

variable "rollout" {
  description = "Which changes may take nodes down, in turn, as on pve_k8s_node_vm. Default: none."
  type = object({
    reboot          = optional(bool, false)
    rebuild         = optional(bool, false)
    replace         = optional(bool, false)
    max_unavailable = optional(number, 1)

    # Refused, as on control_plane.
    restart = optional(string)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.rollout.restart == null
    error_message = "rollout has no restart. Write reboot = true."
  }
}

variable "drain" {
  description = "How pods are moved off a node, as on pve_k8s_node_vm and with its defaults. delete_local_volumes counts in the edit that removes a node; apply any other change before that."
  type = object({
    timeout               = optional(string)
    on_timeout            = optional(string)
    delete_emptydir_data  = optional(bool)
    delete_unmanaged_pods = optional(bool)
    delete_local_volumes  = optional(bool)
  })
  default = null
}

variable "timeouts" {
  description = "How long a node may take to be created, updated or deleted, and the cluster to become Ready, as durations such as 45m. Default: as on pve_k8s_node_vm and pve_k8s_cluster."
  type = object({
    create = optional(string)
    update = optional(string)
    delete = optional(string)
  })
  default  = {}
  nullable = false
}
