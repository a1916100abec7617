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

    # Refused, as on control_plane.
    vlan_id     = optional(string)
    dns_servers = optional(list(string))
  })
  nullable = false

  validation {
    condition     = var.network.vlan_id == null && var.network.dns_servers == null
    error_message = "network has no vlan_id or dns_servers. They are named vlan and dns."
  }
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
  validation {
    condition = try(alltrue([
      for address in compact([var.network.gateway, var.network.api_vip]) :
      cidrhost("${address}/${split("/", var.network.cidr)[1]}", 0) == cidrhost(var.network.cidr, 0) &&
      !contains([cidrhost(var.network.cidr, 0), cidrhost(var.network.cidr, -1)], address)
    ]), true)
    error_message = "network.gateway and api_vip must be host addresses within network.cidr. The control planes announce the virtual address on their own link."
  }
  validation {
    condition     = var.network.api_vip == null || var.network.api_vip != var.network.gateway
    error_message = "network.api_vip is the gateway's address. Choose one that nothing uses."
  }
  validation {
    # Two networks overlap when they agree on the shorter prefix.
    condition = try(!anytrue([
      for pair in concat(
        [[var.network.pod_cidr, var.network.service_cidr]],
        setproduct([var.network.pod_cidr, var.network.service_cidr], compact([var.network.cidr, var.network.api_vip == null ? "" : "${var.network.api_vip}/32"])),
      ) : length(distinct([for cidr in pair : cidrhost("${split("/", cidr)[0]}/${min([for other in pair : split("/", other)[1]]...)}", 0)])) == 1
    ]), true)
    error_message = "The pods' range (${var.network.pod_cidr}), the Services' range (${var.network.service_cidr}) and the nodes' network with its api_vip must not overlap. Set network.pod_cidr or service_cidr to a free range."
  }
}

variable "api_endpoint" {
  description = "The API server's DNS name or load balancer, with or without a port, in place of network.api_vip. It cannot be changed later."
  type        = string
  default     = null

  validation {
    condition     = !local.founds || var.distribution == "custom" || var.api_endpoint != null || var.network.api_vip != null || local.lone_address != null
    error_message = "The API server needs an address that is known before any node boots. Set network.api_vip to a free address on the nodes' network, outside the DHCP range, or api_endpoint to a DNS name or load balancer. Only a lone control plane with a static address needs neither."
  }
  validation {
    condition     = var.api_endpoint == null || !local.joins
    error_message = "A call with join takes the API's address from it. Remove api_endpoint."
  }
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
