# Each node's share of the firewall: only the ports that its role serves.

variable "firewall" {
  description = "The Proxmox firewall on every node: deny in, allow out. presets and rules are as on pve_k8s_node_vm, and a rule may name roles. cluster_cidrs holds the nodes of every region, and nat_cidrs what they are translated to on their way to the API. Default: no firewall. Changes in place."
  type = object({
    cluster_cidrs = optional(set(string))
    nat_cidrs     = optional(list(string))
    presets       = optional(map(list(string)), {})
    rules = optional(map(object({
      protocol = optional(string)
      port     = string
      sources  = optional(list(string))
      roles    = optional(set(string), ["control-plane", "worker"])

      # Refused, as on control_plane. Dropped in silence, it would leave the port open to all.
      source = optional(list(string))
    })), {})

    # Refused too.
    preset         = optional(map(list(string)))
    kubernetes_api = optional(list(string))
    talos_api      = optional(list(string))
    etcd           = optional(list(string))
    http           = optional(list(string))
    https          = optional(list(string))
  })
  default = null

  validation {
    condition     = try(alltrue([for slip in concat(local.presets, ["preset"]) : var.firewall[slip] == null]), true)
    error_message = "A preset's sources go in firewall.presets, as in presets = { kubernetes_api = [\"192.0.2.0/24\"] }."
  }
  validation {
    condition     = try(length(setsubtract(keys(var.firewall.presets), local.presets)) == 0, true)
    error_message = "The keys of firewall.presets are kubernetes_api, talos_api, etcd, http and https. Put other ports in firewall.rules."
  }
  validation {
    condition     = !can(var.firewall.presets.talos_api) || contains(["talos", "custom"], var.distribution)
    error_message = "firewall.presets.talos_api is for Talos nodes. Remove it."
  }
  validation {
    condition     = try(alltrue([for rule in var.firewall.rules : rule.source == null]), true)
    error_message = "A rule of firewall.rules has no source. Write sources = [\"…\"]."
  }
  validation {
    condition     = try(alltrue([for rule in var.firewall.rules : length(rule.roles) > 0 && length(setsubtract(rule.roles, ["control-plane", "worker"])) == 0]), true)
    error_message = "The roles of a rule of firewall.rules are control-plane and worker. Leave roles out for both."
  }
  validation {
    condition     = try(var.firewall.cluster_cidrs == null ? local.cidr != null : length(var.firewall.cluster_cidrs) > 0, true)
    error_message = "The firewall has to know the nodes' addresses, or it would cut them off from each other. With DHCP, set network.cidr to their network, or list their ranges in firewall.cluster_cidrs."
  }
  validation {
    condition     = try(var.firewall.nat_cidrs != null, true) || !local.translated_to_vip
    error_message = "Nodes reach network.external.api_vip through the SNAT of network.sdn, so the firewall would refuse their joins. Set firewall.nat_cidrs to the exit hosts' uplink addresses, which may then reach the Kubernetes API."
  }
  validation {
    condition     = try(var.firewall.cluster_cidrs != null, true) || !local.joins || length(local.joined_cidrs) > 0
    error_message = "The call that this one joins has no firewall, so its nodes' network is not known here. List every region's in firewall.cluster_cidrs."
  }
}

locals {
  has_firewall = var.firewall != null
  presets      = ["kubernetes_api", "talos_api", "etcd", "http", "https"]

  joined_cidrs = local.joins ? nonsensitive(var.join.cluster_cidrs) : toset([])
  own_cidrs    = try(var.firewall.cluster_cidrs, null) != null ? var.firewall.cluster_cidrs : toset(local.cidr == null ? [] : [cidrsubnet(local.cidr, 0, 0)])
  node_cidrs   = setunion(local.own_cidrs, local.joined_cidrs)

  cluster_cidrs = setunion(local.node_cidrs, [cidrsubnet(local.pod_cidr, 0, 0)], compact([local.api_vip]))

  # A node has no route on the external link, so it reaches that VIP by its first NIC, as any client would.
  translated_to_vip = try(var.network.sdn.snat != false && local.external.api_vip != null, false)
  api_sources       = distinct(flatten([for sources in [try(var.firewall.presets.kubernetes_api, null), try(var.firewall.nat_cidrs, null)] : sources if sources != null]))

  # MetalLB may announce an address from any node, whether or not it runs the ingress controller.
  role_presets = {
    control-plane = concat(["kubernetes_api", "etcd", "talos_api"], local.schedulable || local.has_ingress ? ["http", "https"] : [])
    worker        = ["talos_api", "http", "https"]
  }

  firewalls = {
    for role, presets in local.role_presets : role => !local.has_firewall ? null : {
      cluster_cidrs = local.cluster_cidrs
      presets = {
        for name, sources in merge({ http = [], https = [] }, var.firewall.presets, { kubernetes_api = local.api_sources }) :
        name => sources if contains(presets, name)
      }
      rules = {
        for name, rule in var.firewall.rules :
        name => { protocol = rule.protocol, port = rule.port, sources = rule.sources } if contains(rule.roles, role)
      }
    }
  }

  shut_out_nodes = [
    for name, address in local.addresses : "${name} (${address})"
    if local.has_firewall && !anytrue([
      for text in local.node_cidrs : try(local.spans[text].from <= local.spans[address].from && local.spans[address].from <= local.spans[text].to, false)
    ])
  ]

  # The other regions wait for these control planes, whose rules therefore cannot come from members.
  # Nor can their addresses be in local.spans: the output addresses would then wait for those regions.
  shut_out_members = !local.has_firewall ? [] : [
    for address in flatten([for member in var.members : nonsensitive(member.addresses)]) : address
    if !anytrue([
      for text in local.node_cidrs : try(alltrue([
        for number in [sum([for i, octet in split(".", address) : octet * pow(256, 3 - i)])] : local.spans[text].from <= number && number <= local.spans[text].to
      ]), false)
    ])
  ]
}
