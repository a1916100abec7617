# The cluster's secrets, and how the provider reaches its API server and etcd.

resource "pve_k8s_secrets" "this" {
  count = local.has_secrets ? 1 : 0

  cluster      = var.name
  distribution = var.distribution
  endpoint     = local.layout.api_endpoint

  token_rotation          = try(var.secrets.token_rotation, null)
  client_certificate_days = try(var.secrets.client_certificate_days, null)
  endpoint_moved_from     = try(var.secrets.endpoint_moved_from, null)
  node_names_wo           = keys(local.nodes)
}

locals {
  has_secrets = local.has.bootstrap && !local.has.join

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

  has_access            = local.has.bootstrap || nonsensitive(sensitive(local.has.talos ? local.brings_own_kubeconfig : var.kubernetes != null))
  brings_own_kubeconfig = local.given_kubernetes.kubeconfig != null || local.given_kubernetes.config_path != null
  kubernetes = !local.has_access ? null : merge(local.given_kubernetes, {
    kubeconfig = local.brings_own_kubeconfig ? local.given_kubernetes.kubeconfig : local.admin_kubeconfig
  })

  # k3s takes a server out of etcd itself when its Node is annotated, so its port 2379 need not be reachable.
  dials_etcd      = var.distribution == "kubeadm" || (local.has.bootstrap && local.given_etcd.endpoints != null)
  brings_own_etcd = local.given_etcd.external || local.given_etcd.client_key != null
  etcd            = local.dials_etcd && !local.brings_own_etcd ? merge(local.given_etcd, local.etcd_credentials) : var.etcd == null ? null : local.given_etcd
}
