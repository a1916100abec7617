# One cluster over several Proxmox regions. The first call hands `join` to the others and takes their `member`.

variable "join" {
  description = "Another call's join output. These nodes then join that cluster. Default: none."
  type = object({
    name               = string
    name_prefix        = string
    distribution       = string
    kubernetes_version = string
    api_endpoint       = string
    api_vip            = string
    pod_cidr           = string
    service_cidr       = string
    ccm                = bool
    addresses          = set(string)
    bundle             = string
    kubeconfig         = string
    etcd               = object({ ca_certificate = string, client_certificate = string, client_key = string })
    cluster_cidrs      = optional(set(string), [])
    anchors            = optional(map(string), {})
    region             = optional(string)
    cluster_id         = optional(string)
  })
  default   = null
  sensitive = true

  validation {
    condition     = try(var.join.name == var.name && var.join.distribution == var.distribution, true)
    error_message = "A call with join needs the same name and distribution as the call that it joins. name_prefix tells their nodes apart."
  }
  validation {
    condition     = try(var.join.name_prefix != local.prefix, true)
    error_message = "A call with join needs a name_prefix of its own, or its nodes would have the same names as the first call's."
  }
  validation {
    condition     = try(var.join.kubernetes_version == var.kubernetes_version, true)
    error_message = "A call with join needs the same kubernetes_version as the call that it joins. To hold workers back, set their pool's."
  }
  validation {
    condition     = try(local.api_vip == null || local.api_vip == var.join.api_vip, var.join == null)
    error_message = "A cluster has one virtual address. Set network.api_vip as in the call that this one joins if both share a link, and otherwise remove it."
  }
  validation {
    # The like check of var.network sees only this call's own pod_cidr and service_cidr, which join overrules.
    condition = try(!anytrue([
      for pair in setproduct([var.join.pod_cidr, var.join.service_cidr], compact([local.cidr, try(local.external.cidr, null)])) :
      length(distinct([for cidr in pair : cidrhost("${split("/", cidr)[0]}/${min([for other in pair : split("/", other)[1]]...)}", 0)])) == 1
    ]), true)
    error_message = "This call's network overlaps the pods' or the Services' range of the cluster that it joins, and those cannot change. Give network.cidr, sdn.cidr or external.cidr a free range."
  }
}

variable "name_prefix" {
  description = "What the names of the nodes, the pool and the tokens start with. Default: name. A call with join needs its own. It cannot change later."
  type        = string
  default     = null

  validation {
    condition     = var.name_prefix == null || can(regex("^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$", var.name_prefix))
    error_message = "Set name_prefix to at most 40 lower-case letters, digits and inner hyphens, with a letter first, as in \"prod-west\"."
  }
}

variable "members" {
  description = "The member outputs of the calls that join this one, so that the add-ons know their regions and the cluster waits for their nodes. Default: none."
  type = list(object({
    node_names     = list(string)
    control_planes = number
    addresses      = optional(list(string), [])
    ccm            = list(object({ url = string, insecure = bool, token_id = string, token_secret = string, region = string }))
    csi            = list(object({ url = string, insecure = bool, token_id = string, token_secret = string, region = string }))
    ccm_ca         = optional(string)
    csi_ca         = optional(string)
  }))
  default  = []
  nullable = false
}

locals {
  joins            = nonsensitive(var.join != null)
  joined_addresses = local.joins ? tolist(nonsensitive(var.join.addresses)) : []

  # A call with join compares itself with the first call, and the first call its members with each other.
  own_regions = distinct(local.tokens[*].region)
  regions = concat(
    local.own_regions,
    compact([local.joins && length(local.own_regions) > 0 ? nonsensitive(var.join.region) : null]),
    flatten([for member in var.members : distinct([for entry in concat(member.ccm, member.csi) : nonsensitive(sensitive(entry.region))])]),
  )
  shared_regions = [for region, calls in { for region in local.regions : region => true... } : region if length(calls) > 1]
}

output "join" {
  description = "For the join input of a call in another region. It holds the cluster's secrets. Null with talos and custom."
  sensitive   = true
  value = !local.has_secrets ? null : merge({
    name               = var.name
    cluster_id         = local.cluster_id
    name_prefix        = local.prefix
    distribution       = var.distribution
    kubernetes_version = var.kubernetes_version
    api_endpoint       = local.api_endpoint
    api_vip            = local.api_vip
    pod_cidr           = local.pod_cidr
    service_cidr       = local.service_cidr
    ccm                = local.has_ccm
    addresses          = concat(values(local.addresses), compact([local.api_vip]))
    bundle             = local.bundle
    kubeconfig         = local.admin_kubeconfig
    etcd               = local.etcd_credentials
    region             = try(values(pve_k8s_node_vm.control_plane)[0].region, null)
    },
    # Left out when unused, so that the output of a call without them stays as it is.
    { for key in ["cluster_cidrs"] : key => local.node_cidrs if local.has_firewall },
    { for key in ["anchors"] : key => local.anchors if local.has_external },
  )

  depends_on = [pve_k8s_node_vm.control_plane, pve_k8s_cluster.join_token]
}

output "member" {
  description = "For the members input of the call that this one joins."
  sensitive   = true
  value = merge({
    node_names     = [for node in local.vms : node.name]
    control_planes = length(local.control_planes)
    ccm            = pve_ccm_token.this[*].cluster_config
    csi            = pve_csi_token.this[*].cluster_config
    ccm_ca         = one(pve_ccm_token.this[*].ca_certificate)
    csi_ca         = one(pve_csi_token.this[*].ca_certificate)
    },
    # For the first call to check its firewall against.
    { for key in ["addresses"] : key => values(local.addresses) if length(local.joined_cidrs) > 0 },
  )
}
