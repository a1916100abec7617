# From pools to named nodes. A node's name and address follow from its pool's key and block and its own
# number alone, so that no edit renumbers another node.

variable "control_plane" {
  description = "The control planes, named NAME-cp-1 and up. Not needed with custom or join. Default: none. Each has 2 cores, 4096 MiB and 32 GiB unless set. Lowering count retires the last ones, and a new size waits for a restart."
  type = object({
    count          = number
    cores          = optional(number, 2)
    memory_mib     = optional(number, 4096)
    disk_gib       = optional(number, 32)
    cpu_type       = optional(string)
    storage        = optional(string)
    hosts          = optional(set(string))
    address_block  = optional(number, 0)
    labels         = optional(map(string), {})
    taints         = optional(list(string), [])
    user_data      = optional(string)
    kubeadm_config = optional(string)
    k3s_config     = optional(string)
    schedulable    = optional(bool, false)
    ha             = optional(bool)

    # A type drops the attributes that it lacks in silence, so the likely slips are listed, to be refused.
    cpus      = optional(string)
    memory    = optional(string)
    memory_mb = optional(string)
    disk_gb   = optional(string)
    disk_size = optional(string)
  })
  default  = { count = 0 }
  nullable = false

  validation {
    condition     = contains(range(10), var.control_plane.count)
    error_message = "Set control_plane.count to a whole number up to 9. Three suit most clusters."
  }
  validation {
    condition     = var.control_plane.count > 0 || var.distribution == "custom" || local.joins
    error_message = "The cluster needs a control plane, as in control_plane = { count = 3 }. For workers alone, set join or distribution = \"custom\"."
  }
  validation {
    condition     = alltrue([for slip in local.slips : var.control_plane[slip] == null])
    error_message = "The sizes of control_plane are named cores, memory_mib and disk_gib."
  }
  validation {
    condition     = try(length(setsubtract(var.control_plane.hosts, var.hosts)) == 0, true)
    error_message = "control_plane.hosts must be among the cluster's hosts. Add ${try(join(", ", setsubtract(var.control_plane.hosts, var.hosts)), "the others")} to hosts, or shorten this list."
  }
}

variable "worker_pools" {
  description = "The pools of workers by name. Their nodes are named NAME-POOL-1 and up. Default: none. Each node has 2 cores, 4096 MiB and 32 GiB unless set. Lowering count retires the last ones, and a new size waits for a restart."
  type = map(object({
    count              = number
    cores              = optional(number, 2)
    memory_mib         = optional(number, 4096)
    disk_gib           = optional(number, 32)
    cpu_type           = optional(string)
    storage            = optional(string)
    hosts              = optional(set(string))
    address_block      = optional(number)
    labels             = optional(map(string), {})
    taints             = optional(list(string), [])
    user_data          = optional(string)
    kubeadm_config     = optional(string)
    k3s_config         = optional(string)
    kubernetes_version = optional(string)
    template           = optional(string)
    image              = optional(object({ url = optional(string), path = optional(string), checksum = optional(string), download = optional(string), sha256 = optional(string) }))
    data_disks         = optional(map(object({ size_gib = number, storage = optional(string) })))
    pci_mappings       = optional(list(string))

    # Refused, as on control_plane.
    cpus      = optional(string)
    memory    = optional(string)
    memory_mb = optional(string)
    disk_gb   = optional(string)
    disk_size = optional(string)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for key, pool in var.worker_pools : key != "cp" && can(regex("^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", key))])
    error_message = "A pool's key is part of its nodes' host names. Use lower-case letters, digits and inner hyphens, and not \"cp\", which names the control planes."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : contains(range(1001), pool.count)])
    error_message = "Set each pool's count to a whole number from 0 to 1000."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : pool.image == null || pool.template == null])
    error_message = "Give a pool either image or template, not both."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : try(pool.image.sha256, null) == null])
    error_message = "A pool's image has no sha256. Write checksum = \"sha256:…\"."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : pool.kubernetes_version == null || can(regex(local.version_pattern, pool.kubernetes_version))])
    error_message = "Give a pool's kubernetes_version all three numbers, as in \"1.34.3\"."
  }
  validation {
    condition     = !local.static || alltrue([for pool in var.worker_pools : pool.address_block != null])
    error_message = "With static addresses each pool names its address_block, so that no edit renumbers another pool: 1 is .61 to .110, 2 is .111 to .160. It is missing from: ${join(", ", [for key, pool in var.worker_pools : key if pool.address_block == null])}."
  }
  validation {
    condition     = !local.static || alltrue([for pool in var.worker_pools : pool.count <= 50])
    error_message = "An address block holds 50 nodes. Put the rest in a pool with another block."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : alltrue([for slip in local.slips : pool[slip] == null])])
    error_message = "The sizes of a pool are named cores, memory_mib and disk_gib."
  }
  validation {
    # The rest is for the longest suffix, "-1000-donor".
    condition     = alltrue([for key, pool in var.worker_pools : length("${local.prefix}-${key}") <= 52])
    error_message = "A host name holds 63 characters, so the cluster's name and a pool's key may have 51 together. Shorten: ${join(", ", [for key, pool in var.worker_pools : key if length("${local.prefix}-${key}") > 52])}."
  }
  validation {
    condition = alltrue([
      for pool in var.worker_pools : try(
        sum([for i, number in regex(local.version_pattern, pool.kubernetes_version) : (number - regex(local.version_pattern, var.kubernetes_version)[i]) * pow(1000, 2 - i)]) <= 0 &&
        regex(local.version_pattern, var.kubernetes_version)[1] - regex(local.version_pattern, pool.kubernetes_version)[1] <= 3,
      true)
    ])
    error_message = "A pool's kubernetes_version may be up to three minor versions behind the control planes', and never ahead. To upgrade, raise the cluster's kubernetes_version first."
  }
  validation {
    condition     = alltrue([for pool in var.worker_pools : try(length(setsubtract(pool.hosts, var.hosts)) == 0, true)])
    error_message = "A pool's hosts must be among the cluster's hosts. Add ${join(", ", distinct(flatten([for pool in var.worker_pools : try(setsubtract(pool.hosts, var.hosts), [])])))} to hosts, or shorten this list."
  }
}

variable "node_overrides" {
  description = "What sets single nodes apart from their pool, by node name. removed = true takes one out and leaves the others as they are. Default: nothing."
  type = map(object({
    removed     = optional(bool, false)
    cores       = optional(number)
    memory_mib  = optional(number)
    disk_gib    = optional(number)
    storage     = optional(string)
    hosts       = optional(set(string))
    address     = optional(string)
    mac_address = optional(string)
    vm_id       = optional(number)

    anchor_address = optional(string)

    # Refused, as on control_plane.
    remove = optional(string)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for node in var.node_overrides : node.address == null || (local.static && can(cidrnetmask("${node.address}/32")))])
    error_message = "A node's address is one IPv4 address with no prefix length, and needs network.addressing = \"static\". For a DHCP reservation, set its mac_address."
  }
  validation {
    condition     = alltrue([for node in var.node_overrides : node.anchor_address == null || (local.has_external && can(cidrnetmask("${trimsuffix(node.anchor_address, "/32")}/32")))])
    error_message = "A node's anchor_address is one IPv4 address, with or without /32, and needs network.external."
  }
  validation {
    condition     = alltrue([for node in var.node_overrides : try(length(setsubtract(node.hosts, var.hosts)) == 0, true)])
    error_message = "A node's hosts must be among the cluster's hosts. Add ${join(", ", distinct(flatten([for node in var.node_overrides : try(setsubtract(node.hosts, var.hosts), [])])))} to hosts, or shorten this list."
  }
  validation {
    condition     = alltrue([for node in var.node_overrides : try(node.remove, null) == null])
    error_message = "node_overrides has no remove. Write removed = true."
  }
}

locals {
  prefix          = coalesce(var.name_prefix, var.name)
  slips           = ["cpus", "memory", "memory_mb", "disk_gb", "disk_size"]
  version_pattern = "^v?(\\d+)\\.(\\d+)\\.(\\d+)(?:\\+k3s\\d+)?$"

  hosts = var.hosts != null ? var.hosts : local.zone_hosts

  # The control planes are the pool "".
  pools = merge(var.worker_pools, {
    "" = merge(var.control_plane, { kubernetes_version = null, data_disks = null, pci_mappings = null })
  })

  # Every node that the counts call for, the removed ones too.
  slots = merge([
    for key, pool in local.pools : {
      for index in range(pool.count) : "${local.prefix}-${key == "" ? "cp" : key}-${index + 1}" => { pool = key, index = index }
    }
  ]...)

  nodes = {
    for name, slot in local.slots : name => {
      role    = slot.pool == "" ? "control-plane" : "worker"
      pool    = slot.pool
      index   = slot.index
      gateway = local.gateway
      address = !local.static ? "dhcp" : format("%s/%s",
        try(var.node_overrides[name].address, null) != null ? var.node_overrides[name].address :
        provider::pve::node_address(local.cidr, local.pools[slot.pool].address_block, slot.index),
        split("/", local.cidr)[1],
      )

      labels             = local.pools[slot.pool].labels
      taints             = local.pools[slot.pool].taints
      kubernetes_version = local.pool_versions[slot.pool]

      cores       = coalesce(try(var.node_overrides[name].cores, null), local.pools[slot.pool].cores)
      memory_mib  = coalesce(try(var.node_overrides[name].memory_mib, null), local.pools[slot.pool].memory_mib)
      disk_gib    = coalesce(try(var.node_overrides[name].disk_gib, null), local.pools[slot.pool].disk_gib)
      storage     = coalesce(try(var.node_overrides[name].storage, null), local.pools[slot.pool].storage, var.storage)
      hosts       = try(coalesce(try(var.node_overrides[name].hosts, null), local.pools[slot.pool].hosts, local.hosts), null)
      mac_address = try(var.node_overrides[name].mac_address, null)
      vm_id       = try(var.node_overrides[name].vm_id, null)
    } if !try(var.node_overrides[name].removed, false)
  }

  control_planes = { for name, node in local.nodes : name => node if node.pool == "" }
  workers        = { for name, node in local.nodes : name => node if node.pool != "" }
  pool_versions  = { for key, pool in local.pools : key => pool.kubernetes_version != null ? pool.kubernetes_version : var.kubernetes_version }
  schedulable    = var.control_plane.schedulable
}
