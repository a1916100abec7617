# The provider decodes the inputs and works out the arguments of every resource. The module only wires them up.
# The result has lost its sensitivity, so texts that may be secrets go straight from their variables to the resources.

locals {
  # The output addresses depends on these alone, so that any other input may be made from it.
  address_inputs = {
    name           = var.name
    name_prefix    = var.name_prefix
    network        = var.network
    control_plane  = var.control_plane
    worker_pools   = var.worker_pools
    node_overrides = var.node_overrides
  }

  # One sensitive input would make the whole result sensitive. nonsensitive alone fails on a value that is not.
  proposed = nonsensitive(sensitive(provider::pve::cluster_layout(merge(local.address_inputs, {
    distribution              = var.distribution
    kubernetes_version        = var.kubernetes_version
    image                     = var.image
    template                  = var.template
    storage                   = var.storage
    hosts                     = var.hosts
    pool                      = var.pool
    vm_id_range               = var.vm_id_range
    memory_overcommit_percent = var.memory_overcommit_percent
    tags                      = var.tags
    protection                = var.protection
    start_on_boot             = var.start_on_boot
    extra_networks            = var.extra_networks
    api_endpoint              = var.api_endpoint
    firewall                  = var.firewall
    username                  = var.username
    ssh_keys                  = var.ssh_keys
    user_data                 = var.user_data
    vendor_data               = var.vendor_data
    user_data_revision        = var.user_data_revision
    image_repository          = var.image_repository
    package_repository        = var.package_repository
    kube_vip_image            = var.kube_vip_image
    proxy                     = var.proxy
    registries                = var.registries
    oidc                      = var.oidc
    rollout                   = var.rollout
    drain                     = var.drain
    timeouts                  = var.timeouts
    kubernetes                = var.kubernetes
    etcd                      = var.etcd
    secrets                   = var.secrets
    ccm                       = var.ccm
    csi                       = var.csi
    ceph                      = var.ceph
    join = var.join == null ? null : {
      for key in ["name", "name_prefix", "distribution", "kubernetes_version", "api_endpoint", "api_vip", "pod_cidr", "service_cidr", "ccm", "addresses", "cluster_cidrs", "anchors", "region", "ipv6"] :
      key => var.join[key]
    }
  }))))

  # A layout with problems has no resources, so that a destroy, which goes on past a failed condition,
  # meets no other error. Everything takes it from here, and so waits for that condition and for the report to begin.
  layout = [local.proposed, terraform_data.inputs][0]
  has    = local.layout.has
  nodes  = local.layout.nodes
  pools  = local.layout.pools

  # Each node's pool, by name. Terraform walks the whole value of a for_each once for each instance, so these stay small.
  control_planes = { for name, node in local.nodes : name => node.pool if node.role == "control-plane" }
  workers        = { for name, node in local.nodes : name => node.pool if node.role == "worker" }

  etcd_members = length(local.control_planes) + sum(concat([0], [for member in var.members : nonsensitive(member.control_planes)]))
}

# Not a data source, whose condition would put off its read whenever an input comes from a resource that changes.
resource "terraform_data" "inputs" {
  lifecycle {
    precondition {
      condition     = local.proposed.problems == ""
      error_message = local.proposed.problems
    }
  }

  depends_on = [data.pve_privilege_report.begin]
}

# Only a warning: a cluster passes through an even number while one control plane is swapped for another.
check "odd_number_of_control_planes" {
  assert {
    condition     = !local.has.creates_cluster || local.etcd_members % 2 == 1
    error_message = "An even number of control planes (${local.etcd_members}) survives no more failures than one fewer would, and two survive none. Run 1, 3 or 5."
  }
}
