# What a cluster keeps for life. These are conditions and not the provider's errors, because a destroy
# first plans the configuration as it stands, and only a failed condition does not stop it.
resource "terraform_data" "fixed" {
  input = {
    name         = var.name
    prefix       = local.layout.prefix
    pod_cidr     = local.layout.network.pod_cidr
    service_cidr = local.layout.network.service_cidr
    made_pool    = var.pool == null
    ipv6         = local.ipv6_ranges

    shared_identities = local.layout.shared_identities
  }

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input.name == var.name
      error_message = "A cluster cannot be renamed: every node would be destroyed. Set name back to \"${self.input.name}\". For a cluster named \"${var.name}\", add a second call of the module, or destroy this cluster first."
    }
    postcondition {
      condition     = self.input.name != var.name || self.input.prefix == local.layout.prefix
      error_message = "The nodes cannot be renamed: every one would be destroyed. Set name_prefix back to \"${self.input.prefix}\". For other names, add a second call of the module, or destroy this one first."
    }
    postcondition {
      condition     = !local.has.fixed_ranges || (self.input.pod_cidr == local.layout.network.pod_cidr && self.input.service_cidr == local.layout.network.service_cidr)
      error_message = "A cluster's ranges cannot change: a node with new ones could not rejoin. Set network.pod_cidr back to \"${self.input.pod_cidr}\" and service_cidr to \"${self.input.service_cidr}\". For other ranges, add a second call of the module, or destroy this cluster first."
    }
    # A record without the key is that of a cluster with IPv4 alone.
    postcondition {
      condition = !local.has.fixed_ranges || jsonencode(try(self.input.ipv6, null)) == jsonencode(local.ipv6_ranges)
      error_message = format(
        "A running cluster cannot gain or lose IPv6, or change its ranges: its Nodes and Services keep those that they were given. %s. For other ranges, add a second call of the module, or destroy this cluster first.",
        try("Set network.ipv6 again, with pod_cidr = \"${self.input.ipv6.pod_cidr}\" and service_cidr = \"${self.input.ipv6.service_cidr}\"", "Remove network.ipv6"),
      )
    }
    # This is for a new cluster, whose nodes see their data only at apply. Afterwards their own plans refuse it.
    postcondition {
      condition     = try(self.input.shared_identities, "") == "" || local.layout.shared_identities == ""
      error_message = local.layout.shared_identities
    }
    postcondition {
      condition     = !self.input.made_pool || var.pool != self.input.prefix
      error_message = "The pool \"${self.input.prefix}\" is the module's own, and setting pool would have it deleted with the nodes in it. Remove pool, or name another."
    }
  }
}

# pve_k8s_secrets refuses new CAs, but is not asked when a distribution without any takes its place.
resource "terraform_data" "distribution" {
  input = var.distribution

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input == var.distribution
      error_message = "A cluster's distribution cannot change: its nodes and its CAs belong to ${self.input}. Set distribution back to \"${self.input}\". For ${var.distribution}, add a second call of the module, or destroy this cluster first."
    }
  }
}

resource "terraform_data" "k3s_settings" {
  count = local.has.critical_settings ? 1 : 0

  input = local.critical_settings

  lifecycle {
    ignore_changes = [input]

    # Only recorded keys are compared, so that a key which a later release adds refuses nothing.
    postcondition {
      condition = alltrue([for key, was in self.input : lookup(local.critical_settings, key, was) == was])
      error_message = format(
        "A k3s server cannot join others that differ in these settings, so the next one to be rebuilt or added would stay out: %s. Undo the edit of control_plane.k3s_config, or of ccm.enabled, which disables k3s's cloud controller and servicelb. If you have made the change on every running server, record it: apply with -replace='module.NAME.terraform_data.k3s_settings[0]', where NAME is that of your module block.",
        join(", ", [for key, was in self.input : "${key} from ${was} to ${local.critical_settings[key]}" if lookup(local.critical_settings, key, was) != was]),
      )
    }
  }

  # A changed range gets the record's error alone.
  depends_on = [terraform_data.fixed]
}

locals {
  ipv6_ranges = local.has.ipv6 ? { pod_cidr = local.layout.network.ipv6.pod_cidr, service_cidr = local.layout.network.ipv6.service_cidr } : null

  critical_settings = try(data.pve_k8s_bootstrap.pool[""].k3s_critical_settings, {})

  # It tells this cluster from another of its name. It is random, and made before any node. The join output of a cluster without one gives none.
  cluster_id = local.has.join ? nonsensitive(sensitive(var.join.cluster_id)) : terraform_data.fixed.id
}
