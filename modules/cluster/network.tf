variable "network" {
  description = "The nodes' network, the API's virtual address, and the ranges inside the cluster."
  type = object({
    bridge       = string
    vlan         = optional(number)
    mtu          = optional(number)
    addressing   = optional(string, "dhcp")
    cidr         = optional(string)
    gateway      = optional(string)
    dns          = optional(list(string))
    dns_search   = optional(list(string))
    ntp          = optional(list(string))
    api_vip      = optional(string)
    pod_cidr     = optional(string, "10.244.0.0/16")
    service_cidr = optional(string, "10.96.0.0/12")
  })
  nullable = false

  validation {
    condition     = contains(["dhcp", "static"], var.network.addressing)
    error_message = "Set network.addressing to dhcp or static."
  }
  validation {
    condition     = var.network.addressing != "static" || (var.network.cidr != null && var.network.gateway != null)
    error_message = "Static addresses need network.cidr and network.gateway."
  }
  validation {
    condition     = var.network.addressing == "static" || var.network.gateway == null
    error_message = "network.gateway has no effect with DHCP. Set network.addressing = \"static\", or remove it."
  }
  validation {
    condition     = alltrue([for cidr in compact([var.network.cidr, var.network.pod_cidr, var.network.service_cidr]) : can(cidrnetmask(cidr))])
    error_message = "Write network.cidr, pod_cidr and service_cidr as IPv4 networks, as in \"192.0.2.0/24\"."
  }
  validation {
    condition     = alltrue([for address in compact([var.network.gateway, var.network.api_vip]) : can(cidrnetmask("${address}/32"))])
    error_message = "Write network.gateway and api_vip as IPv4 addresses with no prefix length, as in \"192.0.2.10\"."
  }
}

variable "api_endpoint" {
  description = "The API server's DNS name or load balancer, with or without a port, in place of network.api_vip. It cannot be changed later."
  type        = string
  default     = null
}

locals {
  static = var.network.addressing == "static"

  # A lone control plane with a static address needs no virtual one.
  lone_address = length(local.control_planes) == 1 ? one([for node in local.control_planes : split("/", node.address)[0] if node.address != "dhcp"]) : null
  api_endpoint = local.joins ? nonsensitive(var.join.api_endpoint) : try(coalesce(var.api_endpoint, var.network.api_vip, local.lone_address), null)

  pod_cidr     = local.joins ? nonsensitive(var.join.pod_cidr) : var.network.pod_cidr
  service_cidr = local.joins ? nonsensitive(var.join.service_cidr) : var.network.service_cidr

  networks = {
    for name, node in local.nodes : name => [{
      bridge      = var.network.bridge
      vlan        = var.network.vlan
      mtu         = var.network.mtu
      mac_address = node.mac_address
      address     = node.address
      gateway     = node.gateway
    }]
  }
  dns = var.network.dns == null && var.network.dns_search == null ? null : { servers = var.network.dns, search = var.network.dns_search }
}
