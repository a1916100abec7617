# One cluster over several Proxmox regions. The first call hands `join` to the others and takes their `member`.

locals {
  joined_addresses = local.has.join ? tolist(nonsensitive(var.join.addresses)) : []

  # A call with join compares itself with the first call, and the first call its members with each other.
  own_regions = distinct(local.tokens[*].region)
  regions = concat(
    local.own_regions,
    compact([local.has.join && length(local.own_regions) > 0 ? nonsensitive(var.join.region) : null]),
    flatten([for member in var.members : distinct([for entry in concat(member.ccm, member.csi) : nonsensitive(sensitive(entry.region))])]),
  )
  shared_regions = [for region, calls in { for region in nonsensitive(sensitive(local.regions)) : region => true... } : region if length(calls) > 1]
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
    api_endpoint       = local.layout.api_endpoint
    api_vip            = local.layout.api_vip
    pod_cidr           = local.network.pod_cidr
    service_cidr       = local.network.service_cidr
    ccm                = local.has.ccm
    addresses          = concat(values(local.layout.addresses), compact([local.layout.api_vip]))
    bundle             = local.bundle
    kubeconfig         = local.admin_kubeconfig
    etcd               = local.etcd_credentials
    region             = try(values(pve_k8s_node_vm.control_plane)[0].region, null)
    },
    # Left out when unused, so that the output of a call without them stays as it is.
    { for key in ["cluster_cidrs"] : key => local.layout.node_cidrs if length(local.layout.firewalls) > 0 },
    { for key in ["anchors"] : key => { for name, node in local.nodes : name => node.anchor } if local.has.external },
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
    { for key in ["addresses"] : key => values(local.layout.addresses) if local.has.join ? length(nonsensitive(var.join.cluster_cidrs)) > 0 : false },
  )
}
