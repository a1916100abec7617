# What pve_k8s_cluster applies: the add-ons' settings always, and their makers' manifests with install_addons.

# Users may make addons from the Helm values, and manifests from any output. To leave no cycle, the Helm
# values use with_tokens, the CNI and the CCM also with_addons, and only the last resource with_manifests.
locals {
  addon_inputs = {
    cluster = local.proposed.summary
    talos   = var.talos
    members = [for member in var.members : { addresses = member.addresses, regions = concat(member.ccm, member.csi)[*].region }]
  }

  with_tokens = nonsensitive(sensitive(provider::pve::cluster_addons(merge(local.addon_inputs, {
    regions = local.tokens[*].region
    ccm_cas = compact(concat(pve_ccm_token.this[*].ca_pem, var.members[*].ccm_ca))
    csi_cas = compact(concat(pve_csi_token.this[*].ca_pem, var.members[*].csi_ca))
  }))))
  with_addons = nonsensitive(sensitive(provider::pve::cluster_addons({
    cluster        = local.proposed.summary
    install_addons = var.install_addons
    addons         = var.addons
  })))
  with_manifests = nonsensitive(sensitive(provider::pve::cluster_addons(merge(local.addon_inputs, {
    install_addons = var.install_addons
    addons         = var.addons
    manifests      = var.manifests
  }))))

  tolerations = local.with_tokens.tolerations

  # As with the layout, each waits for its condition, and is empty for a destroy that goes on past that.
  addons         = [var.addons, {}, terraform_data.addons_checked][local.with_addons.addon_problems == "" ? 0 : 1]
  user_manifests = [var.manifests, {}, terraform_data.manifests_checked][local.with_manifests.manifest_problems == "" ? 0 : 1]
}

resource "terraform_data" "addons_checked" {
  lifecycle {
    precondition {
      condition     = local.with_addons.addon_problems == ""
      error_message = local.with_addons.addon_problems
    }
  }
}

resource "terraform_data" "manifests_checked" {
  lifecycle {
    precondition {
      condition     = local.with_manifests.manifest_problems == ""
      error_message = local.with_manifests.manifest_problems
    }
  }
}

data "pve_metallb_config" "this" {
  count = local.has.ingress ? 1 : 0

  name       = var.name
  addresses  = local.layout.ingress.addresses
  interfaces = local.layout.ingress.interfaces

  node_addresses = concat(values(local.layout.addresses), local.has.join ? tolist(nonsensitive(var.join.addresses)) : [])
  gateway        = local.layout.ingress.gateway
  api_vip        = local.layout.api_vip
  dhcp_range     = local.layout.network.dhcp_range
}

locals {
  # The module's edits fit the pinned file alone, wherever it is fetched from.
  is_pinned = {
    for name, pinned in local.pinned_addons :
    name => try(local.addons[name].content, null) == null && coalesce(try(local.addons[name].checksum, null), pinned.checksum) == pinned.checksum
  }
  addon_manifests = {
    for name, change in { for name in keys(local.pinned_addons) : name => try(local.addons[name], {}) } : name => {
      content  = try(change.content, null)
      url      = try(change.content, null) != null ? null : coalesce(try(change.url, null), local.pinned_addons[name].url)
      checksum = try(change.content, null) != null ? null : coalesce(try(change.checksum, null), local.pinned_addons[name].checksum)
      replace  = try(change.replace, null) != null ? change.replace : local.is_pinned[name] ? tomap(local.pinned_addons[name].replace) : tomap({})
      omit     = try(change.omit, null) != null ? change.omit : local.is_pinned[name] ? toset(local.pinned_addons[name].omit) : toset([])
    } if local.with_addons.installs[name]
  }

  # A token renders its own region alone, so the list of all regions is put in its place, this one's first.
  addon_tokens = merge(
    { for token in pve_ccm_token.this : "ccm" => { secret = token.secret_manifest, values = token.helm_values, clusters = concat([token.cluster_config], flatten(var.members[*].ccm)) } },
    { for token in pve_csi_token.this : "csi" => { secret = token.secret_manifest, values = token.helm_values, clusters = concat([token.cluster_config], flatten(var.members[*].csi)) } },
  )
  addon_secrets = {
    for name, token in local.addon_tokens : name => yamlencode(merge(yamldecode(token.secret), {
      data = merge(
        # A region that is there twice is refused by a condition. The function's error would stop a destroy too.
        { "config.yaml" = base64encode(provider::pve::addon_config([
          for i, entry in token.clusters : entry if index(token.clusters[*].region, entry.region) == i
        ])) },
        { for key in ["ca.crt"] : key => base64encode(local.with_tokens.ca_bundles[name]) if local.with_tokens.ca_bundles[name] != "" },
      )
    }))
  }

  # An untainted cluster keeps the charts' defaults.
  tolerate_all = { tolerations = [{ operator = "Exists" }] }
  helm_tolerations = {
    ccm = { for key in ["tolerations"] : key => local.tolerations.ccm_chart if length(local.tolerations.ccm_chart) > 0 }
    csi = merge(
      { for key in ["node"] : key => local.tolerate_all if local.tolerations.node_pods },
      { for key in ["tolerations"] : key => local.tolerations.controllers if length(local.tolerations.controllers) > 0 },
    )
    ceph = merge(
      { for key in ["nodeplugin"] : key => local.tolerate_all if local.tolerations.node_pods },
      { for key in ["provisioner"] : key => { tolerations = local.tolerations.controllers } if length(local.tolerations.controllers) > 0 },
    )
  }

  # The charts mount only config.yaml. Taken from the Secret too, the CAs of all regions stay current without a Helm upgrade.
  helm_trust = {
    for name, token in local.addon_tokens : name => {
      extraVolumes      = [{ name = "proxmox-cas", secret = { secretName = yamldecode(token.secret).metadata.name, optional = true, items = [{ key = "ca.crt", path = "ca.crt" }] } }]
      extraVolumeMounts = [{ name = "proxmox-cas", mountPath = "/etc/ssl/certs/proxmox-cas.pem", subPath = "ca.crt", readOnly = true }]
    } if local.with_tokens.ca_bundles[name] != ""
  }

  # Helm refuses to take over objects that it did not make, so the charts use ours and make none.
  addon_helm_values = {
    for name, token in local.addon_tokens : name => !local.has.creates_cluster ? token.values : yamlencode(merge(try(local.helm_trust[name], {}), local.helm_tolerations[name], {
      config                  = { clusters = [] }
      existingConfigSecret    = yamldecode(token.secret).metadata.name
      existingConfigSecretKey = "config.yaml"
      storageClass            = []
    }))
  }
  ceph_helm_values = [
    for client in pve_ceph_client.this : !local.has.creates_cluster ? client.helm_values : yamlencode(merge(yamldecode(client.helm_values), local.helm_tolerations.ceph, {
      externallyManagedConfigmap = true
      secret                     = merge(yamldecode(client.helm_values).secret, { create = false })
      storageClass               = { create = false }
    }))
  ]

  addon_settings = merge(
    { for name, secret in local.addon_secrets : "${name}-secret" => secret },
    { for token in pve_csi_token.this : "csi-namespace" => token.namespace_manifest },
    { for token in pve_csi_token.this : "csi-storage-classes" => join("\n---\n", values(token.storage_classes)) },
    { for client in pve_ceph_client.this : "ceph" => join("\n---\n", values(client.manifests)) },
    # With Talos, applies_ingress_pool is unknown at the first plan, and the keys must not be.
    { for pool in data.pve_metallb_config.this : "metallb-pool" => local.with_manifests.applies_ingress_pool ? pool.manifest : "" if local.with_addons.installs.metallb },
    # ceph-csi's node pods are privileged. A namespace that Kubernetes makes is not ours to open up.
    { for client in pve_ceph_client.this : "ceph-namespace" => contains(["default", "kube-system"], client.namespace) ? "" : yamlencode({
      apiVersion = "v1"
      kind       = "Namespace"
      metadata   = { name = client.namespace, labels = { "pod-security.kubernetes.io/enforce" = "privileged" } }
    }) },
  )

  no_source = { url = null, checksum = null, replace = null, omit = null }
  manifests = merge(
    local.user_manifests,
    { for name, entry in local.addon_manifests : "addon/${name}" => entry },
    { for name, text in local.addon_settings : "addon/${name}" => merge(local.no_source, { content = text }) },
  )

  # What a node needs before it can run pods. It is not picked from the above, as var.manifests may wait for the nodes.
  node_addon_manifests = merge(
    { for name, entry in local.addon_manifests : "addon/${name}" => entry if contains(["cni", "ccm"], name) },
    { for name, text in local.addon_secrets : "addon/${name}-secret" => merge(local.no_source, { content = text }) if name == "ccm" },
  )
}

check "ingress_pool_is_applied" {
  assert {
    condition     = local.has.creates_cluster && local.with_addons.installs.metallb ? local.with_manifests.applies_ingress_pool : true
    error_message = "MetalLB gets no address pool yet: it cannot start before the CNI and the CCM, and the module does not install both. Once they run, set addons.metallb.install = true. Or set it to false, install MetalLB yourself, and apply the output metallb_manifest."
  }
}

# Only a warning: the distribution owns CoreDNS, and its tolerations may have been edited there.
check "cluster_dns_has_a_node" {
  assert {
    condition     = local.with_tokens.dns_has_a_node
    error_message = "The taints of control_plane and of every pool keep CoreDNS off all nodes, so pods could resolve no name. Add a pool without taints, or remove control_plane.taints: control planes keep workloads off already, unless they are schedulable."
  }
}
