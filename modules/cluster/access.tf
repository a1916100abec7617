# The cluster's secrets, and how the provider reaches its API server and etcd.

variable "kubernetes" {
  description = "How to reach the cluster when not by its own address, as on pve_k8s_node_vm. With only server, the module's own credentials are used. Default: the cluster's own addresses. Changing it touches no node."
  type = object({
    kubeconfig      = optional(string)
    config_path     = optional(string)
    context         = optional(string)
    server          = optional(string)
    tls_server_name = optional(string)
  })
  default = null
}

variable "etcd" {
  description = "How to reach etcd when not on the control planes' addresses, as on pve_k8s_node_vm. With only endpoints, the module's own credentials are used. Default: the cluster's own addresses. Changing it touches no node."
  type = object({
    ca_certificate     = optional(string)
    client_certificate = optional(string)
    client_key         = optional(string)
    endpoints          = optional(list(string))
    external           = optional(bool, false)
  })
  default = null
}

variable "secrets" {
  description = "As on pve_k8s_secrets: a new token_rotation rotates kubeadm's join token, and endpoint_moved_from allows a move of the API's address. The defaults are the same."
  type = object({
    token_rotation          = optional(string)
    client_certificate_days = optional(number)
    endpoint_moved_from     = optional(string)
  })
  default  = {}
  nullable = false
}

resource "pve_k8s_secrets" "this" {
  count = local.has_secrets ? 1 : 0

  cluster      = var.name
  distribution = var.distribution
  endpoint     = local.api_endpoint

  token_rotation          = var.secrets.token_rotation
  client_certificate_days = var.secrets.client_certificate_days
  endpoint_moved_from     = var.secrets.endpoint_moved_from
  node_names_wo           = keys(local.nodes)

  depends_on = [data.pve_privilege_report.begin]
}

locals {
  # The provider installs these two itself.
  bootstraps  = contains(["kubeadm", "k3s"], var.distribution)
  has_secrets = local.bootstraps && !local.joins

  bundle           = local.joins ? var.join.bundle : one(pve_k8s_secrets.this[*].bundle)
  admin_kubeconfig = local.joins ? var.join.kubeconfig : one(pve_k8s_secrets.this[*].kubeconfig)
  etcd_credentials = {
    for key in ["ca_certificate", "client_certificate", "client_key"] :
    key => local.joins ? var.join.etcd[key] : one(pve_k8s_secrets.this[*].etcd[key])
  }

  has_access            = local.bootstraps || nonsensitive(local.is_talos ? local.brings_own_kubeconfig : var.kubernetes != null)
  brings_own_kubeconfig = try(var.kubernetes.kubeconfig, null) != null || try(var.kubernetes.config_path, null) != null
  kubernetes = !local.has_access ? null : merge(var.kubernetes, {
    kubeconfig = local.brings_own_kubeconfig ? var.kubernetes.kubeconfig : local.admin_kubeconfig
  })

  # It has every attribute, so that a merge has var.etcd's type whatever else is null.
  no_etcd = { ca_certificate = null, client_certificate = null, client_key = null, endpoints = null, external = false }

  # k3s takes a server out of etcd itself when its Node is annotated, so its port 2379 need not be reachable.
  dials_etcd      = var.distribution == "kubeadm" || (local.bootstraps && try(var.etcd.endpoints, null) != null)
  brings_own_etcd = try(var.etcd.external, false) || try(var.etcd.client_key, null) != null
  etcd            = local.dials_etcd && !local.brings_own_etcd ? merge(local.no_etcd, var.etcd, local.etcd_credentials) : var.etcd
}
