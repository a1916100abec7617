# The inputs that may be made from the module's own outputs, so that no node may depend on them.

locals {
  # Apart, since the CCM and the CNI must not wait for manifests that wait for the nodes.
  addon_problems = nonsensitive(sensitive(provider::pve::input_problems({ addons = var.addons })))
  manifest_problems = nonsensitive(sensitive(provider::pve::input_problems({
    manifests        = var.manifests
    member_addresses = flatten(var.members[*].addresses)
    node_cidrs       = local.proposed.node_cidrs
  })))

  # As with the layout, each waits for its condition, and is empty for a destroy that goes on past that.
  addons         = [var.addons, {}, terraform_data.addons_checked][local.addon_problems == "" ? 0 : 1]
  user_manifests = [var.manifests, {}, terraform_data.manifests_checked][local.manifest_problems == "" ? 0 : 1]
}

resource "terraform_data" "addons_checked" {
  lifecycle {
    precondition {
      condition     = local.addon_problems == ""
      error_message = local.addon_problems
    }
  }
}

resource "terraform_data" "manifests_checked" {
  lifecycle {
    precondition {
      condition     = local.manifest_problems == ""
      error_message = local.manifest_problems
    }
  }
}
