# What belongs to the Talos provider: the secrets, each role's configuration, etcd's bootstrap and the kubeconfig.

resource "talos_machine_secrets" "this" {
  talos_version = var.talos_version

  # The provider answers a lower version with new CAs, which would lock everyone out.
  lifecycle {
    ignore_changes = [talos_version]
  }
}

# The provider keeps its old configuration in the plan when the new one is unknown, and then fails the
# apply. Through a local, a renewed client certificate does not put off these reads.
locals {
  machine_secrets = talos_machine_secrets.this.machine_secrets
  client          = talos_machine_secrets.this.client_configuration
}

data "talos_machine_configuration" "role" {
  for_each = toset(["controlplane", "worker"])

  cluster_name       = var.name
  cluster_endpoint   = var.endpoint
  machine_type       = each.key
  machine_secrets    = local.machine_secrets
  talos_version      = var.talos_version
  kubernetes_version = var.kubernetes_version
  config_patches     = each.key == "worker" ? var.worker_patches : var.control_plane_patches
}

locals {
  # Nodes are dialled at their own addresses. The VIP needs etcd, and moves while they are changed.
  nodes = {
    for name, node in var.nodes : name => merge(node, {
      talos      = try(var.reach[name].talos, null) != null ? var.reach[name].talos : node.address
      kubernetes = try(var.reach[name].kubernetes, null) != null ? var.reach[name].kubernetes : "https://${node.address}:6443"
    })
  }
  control_planes = { for name, node in local.nodes : name => node if node.role == "control-plane" }
  workers        = { for name, node in local.nodes : name => node if node.role != "control-plane" }

  # A destroy goes on while modules/cluster refuses an input, and then has no nodes.
  first = try(values(local.control_planes)[0], { talos = "" })
}

# Only its creation bootstraps, so the first control plane can be removed later.
resource "talos_machine_bootstrap" "this" {
  client_configuration = local.client
  node                 = local.first.talos

  lifecycle {
    precondition {
      condition     = length(local.control_planes) > 0
      error_message = "The cluster needs a control plane. Set control_plane.count in modules/cluster."
    }
  }
}

resource "talos_cluster_kubeconfig" "this" {
  client_configuration = local.client
  node                 = local.first.talos

  depends_on = [talos_machine_bootstrap.this]
}

data "talos_client_configuration" "this" {
  cluster_name         = var.name
  client_configuration = local.client
  endpoints            = [for node in local.control_planes : node.address]
  nodes                = [for node in local.nodes : node.address]
}

# The provider's kubeconfig keeps the endpoint that it was first given.
locals {
  admin = talos_cluster_kubeconfig.this.kubernetes_client_configuration
  kubeconfig = yamlencode({
    apiVersion      = "v1"
    kind            = "Config"
    current-context = "admin@${var.name}"
    contexts        = [{ name = "admin@${var.name}", context = { cluster = var.name, user = "admin@${var.name}" } }]
    clusters        = [{ name = var.name, cluster = { server = var.endpoint, certificate-authority-data = local.admin.ca_certificate } }]
    users           = [{ name = "admin@${var.name}", user = { client-certificate-data = local.admin.client_certificate, client-key-data = local.admin.client_key } }]
  })
}

# The provider decodes gate and reach, because Terraform would drop a key that a type lacks.
locals {
  input_problems = provider::pve::input_problems({ gate = var.gate, reach = var.reach })
}
