# What pve_k8s_cluster applies: the add-ons' settings always, and their makers' manifests with install_addons.

locals {
  # k3s and Talos bring a CNI, so there it is installed only when asked for by name.
  installs = {
    cni = coalesce(try(local.addons.cni.install, null), var.install_addons && var.distribution == "kubeadm")
    ccm = coalesce(try(local.addons.ccm.install, null), var.install_addons) && local.has.ccm
    csi = coalesce(try(local.addons.csi.install, null), var.install_addons) && length(pve_csi_token.this) > 0

    metallb = coalesce(try(local.addons.metallb.install, null), var.install_addons) && local.has_ingress
  }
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
    } if local.installs[name]
  }

  # A token renders its own region alone, so the list of all regions is put in its place.
  addon_tokens = merge(
    { for token in pve_ccm_token.this : "ccm" => { secret = token.secret_manifest, values = token.helm_values, clusters = local.ccm_clusters, cas = local.ccm_cas } },
    { for token in pve_csi_token.this : "csi" => { secret = token.secret_manifest, values = token.helm_values, clusters = local.csi_clusters, cas = local.csi_cas } },
  )
  # Go passes over a certificate that is indented or follows a byte order mark.
  addon_cas = {
    for name, token in local.addon_tokens : name => join("", distinct([
      for ca in token.cas : "${replace(trimspace(replace(ca, "\ufeff", "")), "/\\s*\\n\\s*/", "\n")}\n"
    ]))
  }
  addon_secrets = {
    for name, token in local.addon_tokens : name => yamlencode(merge(yamldecode(token.secret), {
      data = merge(
        # A region that is there twice is refused by a condition. The function's error would stop a destroy too.
        { "config.yaml" = base64encode(provider::pve::addon_config([
          for i, entry in token.clusters : entry if index(token.clusters[*].region, entry.region) == i
        ])) },
        { for key in ["ca.crt"] : key => base64encode(local.addon_cas[name]) if length(token.cas) > 0 },
      )
    }))
  }

  # Helm replaces a list, so the CCM's has its chart's own two as well. An untainted cluster keeps the charts' defaults.
  tolerate_all = { tolerations = [{ operator = "Exists" }] }
  helm_tolerations = {
    ccm = {
      for key in ["tolerations"] : key => concat(
        [local.role_toleration, { key = "node.cloudprovider.kubernetes.io/uninitialized", operator = "Exists", effect = "NoSchedule" }],
        local.control_plane_tolerations,
      ) if length(local.control_plane_tolerations) > 0
    }
    csi = merge(
      { for key in ["node"] : key => local.tolerate_all if local.has_taints },
      { for key in ["tolerations"] : key => local.controller_tolerations if length(local.controller_tolerations) > 0 },
    )
    ceph = merge(
      { for key in ["nodeplugin"] : key => local.tolerate_all if local.has_taints },
      { for key in ["provisioner"] : key => { tolerations = local.controller_tolerations } if length(local.controller_tolerations) > 0 },
    )
  }

  # The charts mount only config.yaml. Taken from the Secret too, the CAs of all regions stay current without a Helm upgrade.
  helm_trust = {
    for name, token in local.addon_tokens : name => {
      extraVolumes      = [{ name = "proxmox-cas", secret = { secretName = yamldecode(token.secret).metadata.name, optional = true, items = [{ key = "ca.crt", path = "ca.crt" }] } }]
      extraVolumeMounts = [{ name = "proxmox-cas", mountPath = "/etc/ssl/certs/proxmox-cas.pem", subPath = "ca.crt", readOnly = true }]
    } if length(token.cas) > 0
  }

  # Helm refuses to take over objects that it did not make, so the charts use ours and make none.
  addon_helm_values = {
    for name, token in local.addon_tokens : name => !local.founds ? token.values : yamlencode(merge(try(local.helm_trust[name], {}), local.helm_tolerations[name], {
      config                  = { clusters = [] }
      existingConfigSecret    = yamldecode(token.secret).metadata.name
      existingConfigSecretKey = "config.yaml"
      storageClass            = []
    }))
  }
  ceph_helm_values = [
    for client in pve_ceph_client.this : !local.founds ? client.helm_values : yamlencode(merge(yamldecode(client.helm_values), local.helm_tolerations.ceph, {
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
    # With Talos, applies_pool is unknown at the first plan, and the keys must not be.
    { for pool in data.pve_metallb_config.this : "metallb-pool" => local.applies_pool ? pool.manifest : "" if local.installs.metallb },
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
