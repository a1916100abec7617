output "kubeconfig" {
  description = "The administrator's kubeconfig, known once every node can run pods, or waits only for a CNI or CCM that is left to you. Null for nodes that join another cluster, and with custom unless kubernetes is set."
  value       = one(pve_k8s_cluster.this[*].kubeconfig)
  sensitive   = true
}

locals {
  # The kubeconfig has one context, and needs no other file. It is null after a create that failed.
  kubeconfigs = [for cluster in pve_k8s_cluster.this : yamldecode(cluster.kubeconfig) if nonsensitive(sensitive(cluster.kubeconfig != null))]
  api_access  = [for config in local.kubeconfigs : merge(config.clusters[0].cluster, try(config.users[0].user, {}))]
}

output "api" {
  description = "What kubeconfig holds, under the names that the kubernetes and helm providers take: host, cluster_ca_certificate, client_certificate and client_key, and tls_server_name for a tunnel. Null where kubeconfig is."
  sensitive   = true
  value = one([for access in local.api_access : {
    host                   = access.server
    cluster_ca_certificate = try(base64decode(access.certificate-authority-data), null)
    client_certificate     = try(base64decode(access.client-certificate-data), null)
    client_key             = try(base64decode(access.client-key-data), null)
    tls_server_name        = try(access.tls-server-name, null)
  }])
}

output "oidc_kubeconfig" {
  description = "With oidc, a kubeconfig to hand to people. It holds no secret, and logs in through kubelogin. Null for a call without control planes."
  value       = try(data.pve_k8s_bootstrap.pool[""].oidc_kubeconfig, null)
}

output "nodes" {
  description = "Each node's VM, by name. outdated says why the node is outdated, and is null while it is not."
  value = {
    for name, node in local.vms : name => {
      vm_id        = node.vm_id
      host         = node.host
      role         = node.role
      ipv4_address = local.has.talos ? local.talos_addresses[name] : node.ipv4_address
      ipv6_address = node.ipv6_address
      provider_id  = node.provider_id

      kubernetes_version = node.kubernetes_version
      outdated           = node.outdated_reason
    }
  }
}

output "addresses" {
  description = "Each node's static address by name, known before any VM exists. Empty with DHCP."
  value       = { for name, address in nonsensitive(sensitive(provider::pve::cluster_layout(local.address_inputs))).addresses : name => address }
}

output "join" {
  description = "For the join input of a call in another region. It holds the cluster's secrets. Null with talos and custom."
  sensitive   = true
  value = !local.has.secrets ? null : merge({
    name               = var.name
    cluster_id         = local.cluster_id
    name_prefix        = local.layout.prefix
    distribution       = var.distribution
    kubernetes_version = var.kubernetes_version
    api_endpoint       = local.layout.api_endpoint
    api_vip            = local.layout.api_vip
    pod_cidr           = local.layout.network.pod_cidr
    service_cidr       = local.layout.network.service_cidr
    ccm                = local.has.ccm
    addresses          = concat(values(local.layout.addresses), compact([local.layout.api_vip]))
    bundle             = local.bundle
    kubeconfig         = local.admin_kubeconfig
    etcd               = local.etcd_credentials
    region             = try(values(pve_k8s_node_vm.control_plane)[0].region, null)
    },
    # Left out when unused, so that the output of a call without them stays as it is.
    { for key in ["cluster_cidrs"] : key => local.layout.node_cidrs if local.has.firewall },
    { for key in ["anchors"] : key => { for name, node in local.nodes : name => node.anchor } if local.has.external },
    { for key in ["ipv6"] : key => local.ipv6_ranges if local.has.ipv6 },
    { for key in ["oidc"] : key => var.oidc if var.oidc != null },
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
    ccm_ca         = one(pve_ccm_token.this[*].ca_pem)
    csi_ca         = one(pve_csi_token.this[*].ca_pem)
    },
    # For the first call to check its firewall against.
    { for key in ["addresses"] : key => values(local.layout.addresses) if local.has.join ? length(nonsensitive(var.join.cluster_cidrs)) > 0 : false },
  )
}

# Apart from talos_nodes, since the machine configurations need it before any VM exists.
output "talos_endpoint" {
  description = "With talos, the Kubernetes API's URL, for modules/talos."
  value       = local.layout.talos_endpoint
}

output "talos_nodes" {
  description = "With talos, each node's role, index, address and machine-configuration patches by name, for modules/talos."
  value = {
    for name in keys(local.talos_nodes) : name => {
      role    = local.nodes[name].role
      index   = local.nodes[name].index
      address = local.talos_addresses[name]
      patches = distinct(concat(data.pve_talos_config.first_boot[name].patches, data.pve_talos_config.running[name].patches))
    }
  }
}

output "ccm_helm_values" {
  description = "Values for the cloud controller manager's Helm chart."
  value       = lookup(local.addon_helm_values, "ccm", null)
  sensitive   = true
}

output "csi_helm_values" {
  description = "Values for the CSI driver's Helm chart."
  value       = lookup(local.addon_helm_values, "csi", null)
  sensitive   = true
}

output "ceph_helm_values" {
  description = "Values for the Helm chart ceph-csi-rbd."
  value       = one(local.ceph_helm_values)
  sensitive   = true
}

output "metallb_manifest" {
  description = "MetalLB's IPAddressPool and L2Advertisement, to apply yourself where the module does not install MetalLB. Null without an ingress pool."
  value       = one(data.pve_metallb_config.this[*].manifest)
}

output "privileges_checked" {
  description = "True once the plan has found no privilege or content type missing, and has refused no edit."
  value       = data.pve_privilege_report.end.passed
}
