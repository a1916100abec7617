# The cluster's secrets, and how the provider reaches its API server and etcd.

resource "pve_k8s_secrets" "this" {
  count = local.has.secrets ? 1 : 0

  cluster      = var.name
  distribution = var.distribution
  endpoint     = local.layout.api_endpoint

  token_rotation          = try(var.secrets.token_rotation, null)
  client_certificate_days = try(var.secrets.client_certificate_days, null)
  endpoint_moved_from     = try(var.secrets.endpoint_moved_from, null)
  node_names_wo           = keys(local.nodes)
}

locals {
  bundle           = local.has.join ? var.join.bundle : one(pve_k8s_secrets.this[*].bundle)
  admin_kubeconfig = local.has.join ? var.join.kubeconfig : one(pve_k8s_secrets.this[*].kubeconfig)
  etcd_credentials = {
    for key in ["ca_certificate", "client_certificate", "client_key"] :
    key => local.has.join ? var.join.etcd[key] : one(pve_k8s_secrets.this[*].etcd[key])
  }

  given_kubernetes = { for key in ["kubeconfig", "config_path", "context", "server", "tls_server_name"] : key => try(tostring(var.kubernetes[key]), null) }
  given_etcd = merge({ for key in keys(local.etcd_credentials) : key => try(tostring(var.etcd[key]), null) }, {
    endpoints = try(tolist(var.etcd.endpoints), null)
    external  = try(coalesce(tobool(var.etcd.external), false), false)
  })

  kubernetes = !local.has.kubeconfig ? null : merge(local.given_kubernetes, {
    kubeconfig = local.layout.access.own_kubeconfig ? local.given_kubernetes.kubeconfig : local.admin_kubeconfig
  })
  etcd = local.layout.access.etcd_from_secrets ? merge(local.given_etcd, local.etcd_credentials) : var.etcd == null ? null : local.given_etcd

  # Talos's kubeconfig exists only after the VMs, so they cannot use this one.
  kubernetes_after_vms = !local.has.talos ? local.kubernetes : local.layout.access.own_kubeconfig ? local.given_kubernetes : merge(local.given_kubernetes, { kubeconfig = var.talos_kubeconfig })
}
