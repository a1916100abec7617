# Whether the configuration gives the cluster a CNI. Without one no Node gets Ready, so nothing may wait for that.

locals {
  # Each pool's settings in its distribution's own words. They may hold secrets.
  own_settings = {
    for key, pool in local.pools :
    key => local.has.talos ? coalesce(var.talos[key == "" ? "control_plane_config" : "worker_config"], " ") : coalesce(pool.kubeadm_config, pool.k3s_config, " ")
  }
  own_documents = { for key, text in local.own_settings : key => [for document in split("\n---", "\n${text}") : try(yamldecode(document), {})] }

  # Talos 1.14 has a document for flannel, and earlier ones a name for the CNI.
  talos_kinds = [for document in local.own_documents[""] : try(document.kind, "")]
  talos_has_cni = (
    contains(local.talos_kinds, "KubeNetworkConfig") ? contains(local.talos_kinds, "KubeFlannelCNIConfig") :
    !anytrue([for document in local.own_documents[""] : try(document.cluster.network.cni.name == "none", false)])
  )
  brings_cni = {
    kubeadm = false
    k3s     = !anytrue([for document in local.own_documents[""] : try(document["flannel-backend"] == "none", false)])
    talos   = local.talos_has_cni
    custom  = true
  }
  has_cni = local.installs.cni ? true : nonsensitive(sensitive(lookup(local.brings_cni, var.distribution, true)))

  # A CNI among the user's own manifests is known by the folder that it writes to, or by its chart or URL.
  own_manifests = jsonencode([
    var.manifests, local.pools[""].user_data, var.user_data,
    [for document in local.own_documents[""] : [
      try(document.cluster.extraManifests, null), try(document.cluster.inlineManifests, null), try(document.url, null), try(document.manifest, null),
    ]],
  ])
  supplies_cni = nonsensitive(sensitive(
    length(regexall("cni/net\\.d|(chart: \\W*|https?://)[^\\s\"\\\\]*(antrea|calico|cilium|flannel|kube-ovn|kube-router|tigera)", local.own_manifests)) > 0
  ))
}
