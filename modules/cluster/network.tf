variable "network" {
  description = "The nodes' network, on a bridge or an SDN of their own; a second, external one; the API's virtual address; the addresses for ingress; and the ranges inside the cluster. mtu is in bytes. Changing a bridge, a VLAN or the addresses needs rollout.replace, and changing mtu, dns, dns_search or ntp marks the nodes outdated. pod_cidr and service_cidr cannot change, and with join they are the joined cluster's."
  type = object({
    bridge       = optional(string)
    vlan         = optional(number)
    mtu          = optional(number)
    addressing   = optional(string)
    cidr         = optional(string)
    gateway      = optional(string)
    dns          = optional(list(string))
    dns_search   = optional(list(string))
    ntp          = optional(list(string))
    api_vip      = optional(string)
    pod_cidr     = optional(string, "10.244.0.0/16")
    service_cidr = optional(string, "10.96.0.0/12")
    ingress_pool = optional(list(string), [])
    dhcp_range   = optional(string)

    sdn = optional(object({
      name              = string
      cidr              = string
      controller        = optional(string)
      asn               = optional(number)
      vrf_tag           = optional(number)
      tag               = optional(number)
      hosts             = optional(set(string))
      exit_hosts        = optional(set(string))
      primary_exit_host = optional(string)
      mtu               = optional(number)
      snat              = optional(bool)
    }))

    external = optional(object({
      bridge       = string
      vlan         = optional(number)
      cidr         = string
      gateway      = string
      anchor_cidr  = optional(string)
      api_vip      = optional(string)
      ingress_pool = optional(list(string), [])

      vlan_id = optional(string) # Refused.
    }))

    # Refused, as on control_plane.
    vlan_id     = optional(string)
    dns_servers = optional(list(string))
  })
  nullable = false

  validation {
    condition     = var.network.vlan_id == null && try(var.network.external.vlan_id, null) == null && var.network.dns_servers == null
    error_message = "network has no vlan_id or dns_servers. They are named vlan and dns."
  }
  validation {
    condition     = (var.network.bridge == null) != (var.network.sdn == null)
    error_message = "Set either network.bridge, as in \"vmbr0\", or network.sdn, from which the module makes a private network."
  }
  validation {
    condition     = var.network.sdn == null || alltrue([for name in ["cidr", "gateway", "vlan", "mtu", "dhcp_range"] : var.network[name] == null])
    error_message = "With network.sdn, remove network.cidr, gateway, vlan, mtu and dhcp_range. It has its own cidr and mtu, its gateway is the first address, and it has no VLANs or DHCP."
  }
  validation {
    condition     = var.network.sdn == null || var.network.addressing != "dhcp"
    error_message = "network.sdn has no DHCP server, so its addresses are static. Remove network.addressing."
  }
  validation {
    condition     = var.network.sdn == null || try(length(var.network.dns), 0) > 0
    error_message = "Nothing on network.sdn tells the nodes of a name server. Set network.dns to one that its exit hosts can reach."
  }
  validation {
    condition     = contains(["dhcp", "static"], coalesce(var.network.addressing, "dhcp"))
    error_message = "Set network.addressing to dhcp or static."
  }
  validation {
    condition     = var.network.addressing != "static" || var.network.sdn != null || (var.network.cidr != null && var.network.gateway != null)
    error_message = "Static addresses need network.cidr and network.gateway."
  }
  validation {
    condition     = var.network.addressing == "static" || var.network.sdn != null || var.network.gateway == null
    error_message = "network.gateway has no effect with DHCP. Set network.addressing = \"static\", or remove it."
  }
  validation {
    condition     = alltrue([for cidr in compact([var.network.cidr, var.network.pod_cidr, var.network.service_cidr, try(var.network.sdn.cidr, null), try(var.network.external.cidr, null), try(var.network.external.anchor_cidr, null)]) : can(cidrnetmask(cidr))])
    error_message = "Write network.cidr, pod_cidr, service_cidr, sdn.cidr, external.cidr and external.anchor_cidr as IPv4 networks, as in \"192.0.2.0/24\"."
  }
  validation {
    condition     = alltrue([for address in compact([var.network.gateway, var.network.api_vip, try(var.network.external.gateway, null), try(var.network.external.api_vip, null)]) : can(cidrnetmask("${address}/32"))])
    error_message = "Write network.gateway and api_vip, and those of network.external, as IPv4 addresses with no prefix length, as in \"192.0.2.10\"."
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
    condition = try(var.network.api_vip == null || (
      cidrhost("${var.network.api_vip}/${split("/", var.network.sdn.cidr)[1]}", 0) == cidrhost(var.network.sdn.cidr, 0) &&
      !contains([for host in [0, 1, -1] : cidrhost(var.network.sdn.cidr, host)], var.network.api_vip)
    ), true)
    error_message = "network.api_vip must be a host address within network.sdn.cidr, and not the first, which is the gateway's. For one on the second NIC, set network.external.api_vip."
  }
  validation {
    condition = try(alltrue([
      for address in compact([var.network.external.gateway, var.network.external.api_vip]) :
      cidrhost("${address}/${split("/", var.network.external.cidr)[1]}", 0) == cidrhost(var.network.external.cidr, 0) &&
      !contains([cidrhost(var.network.external.cidr, 0), cidrhost(var.network.external.cidr, -1)], address)
    ]) && var.network.external.api_vip != var.network.external.gateway, true)
    error_message = "network.external.gateway and api_vip must be two different host addresses within network.external.cidr."
  }
  validation {
    condition     = var.network.api_vip == null || try(var.network.external.api_vip, null) == null
    error_message = "The API has one virtual address. Set network.api_vip or network.external.api_vip, not both."
  }
  validation {
    condition     = length(var.network.ingress_pool) == 0 || try(length(var.network.external.ingress_pool), 0) == 0
    error_message = "The ingress pool is on one network. Set network.ingress_pool or network.external.ingress_pool, not both."
  }
  validation {
    condition     = try(var.network.external.api_vip != null || length(var.network.external.ingress_pool) > 0, true)
    error_message = "network.external would carry nothing. Give it api_vip or ingress_pool, or remove it."
  }
  validation {
    # Two networks overlap when they agree on the shorter prefix.
    condition = try(!anytrue([
      for pair in concat(
        [[var.network.pod_cidr, var.network.service_cidr]],
        setproduct([var.network.pod_cidr, var.network.service_cidr], compact([
          var.network.cidr, try(var.network.sdn.cidr, null), try(var.network.external.cidr, null), var.network.api_vip == null ? "" : "${var.network.api_vip}/32",
        ])),
      ) : length(distinct([for cidr in pair : cidrhost("${split("/", cidr)[0]}/${min([for other in pair : split("/", other)[1]]...)}", 0)])) == 1
    ]), true)
    error_message = "The pods' range (${var.network.pod_cidr}), the Services' range (${var.network.service_cidr}) and the nodes' networks with their api_vip must not overlap. Set network.pod_cidr or service_cidr to a free range."
  }
}

variable "api_endpoint" {
  description = "The API server's DNS name or load balancer, with or without a port, in place of network.api_vip. Default: that address, else a lone control plane's static one. With kubeadm and k3s, changing it is refused without secrets.endpoint_moved_from."
  type        = string
  default     = null

  validation {
    condition     = !local.founds || var.distribution == "custom" || var.api_endpoint != null || local.api_vip != null || local.lone_address != null
    error_message = "The API server needs an address that is known before any node boots. Set network.api_vip to a free address on the nodes' network, outside the DHCP range, or api_endpoint to a DNS name or load balancer. Only a lone control plane with a static address needs neither."
  }
  validation {
    condition     = var.api_endpoint == null || !local.joins
    error_message = "A call with join takes the API's address from it. Remove api_endpoint."
  }
}

locals {
  on_sdn = var.network.sdn != null
  static = var.network.addressing == "static" || local.on_sdn

  # Worked out from the inputs alone, so that names and addresses never wait for a resource.
  cidr    = local.on_sdn ? var.network.sdn.cidr : var.network.cidr
  gateway = local.on_sdn ? cidrhost(local.cidr, 1) : var.network.gateway

  external     = var.network.external
  api_vip      = try(coalesce(var.network.api_vip, try(local.external.api_vip, null)), null)
  ingress_pool = concat(var.network.ingress_pool, try(local.external.ingress_pool, []))

  # A lone control plane with a static address needs no virtual one.
  lone_address = length(local.control_planes) == 1 ? one([for node in local.control_planes : split("/", node.address)[0] if node.address != "dhcp"]) : null
  api_endpoint = local.joins ? nonsensitive(var.join.api_endpoint) : try(coalesce(var.api_endpoint, local.api_vip, local.lone_address), null)

  pod_cidr     = local.joins ? nonsensitive(var.join.pod_cidr) : var.network.pod_cidr
  service_cidr = local.joins ? nonsensitive(var.join.service_cidr) : var.network.service_cidr

  networks = {
    for name, node in local.nodes : name => concat([{
      bridge      = local.bridge
      vlan        = var.network.vlan
      mtu         = var.network.mtu
      mac_address = node.mac_address
      address     = node.address
      gateway     = node.gateway
    }], local.has_external ? [local.external_nics[name]] : [])
  }
  dns = var.network.dns == null && var.network.dns_search == null ? null : { servers = var.network.dns, search = var.network.dns_search }
}
