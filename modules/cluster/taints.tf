# The nodes' taints, and what the add-ons must tolerate to run in spite of them.

locals {
  # From the input, and from kubeadm's, k3s's and Talos's own settings, each as key=value:Effect.
  written_taints = {
    for key, pool in local.pools : key => flatten([
      pool.taints,
      [for document in local.own_documents[key] : [
        [for name in ["node-taint", "node-taint+"] : try([for taints in flatten([document[name]]) : split(",", taints)], [])],
        try([for taint in document.nodeRegistration.taints : "${taint.key}:${taint.effect}"], []),
        try([for taint in document.machine.kubelet.extraConfig.registerWithTaints : "${taint.key}:${taint.effect}"], []),
        try([for taint in document.config.registerWithTaints : "${taint.key}:${taint.effect}"], []),
        try([for name, effect in document.machine.nodeTaints : "${name}=:${effect}"], []),
        try([for name, effect in document.taints : "${name}=:${effect}"], []),
      ]],
    ])
  }
  # Those that keep pods out, as key:Effect. Their data sources refuse the malformed ones.
  barring_taints = jsondecode(nonsensitive(sensitive(jsonencode({
    for key, taints in local.written_taints : key => distinct(compact([
      for taint in taints : try(join(":", regex("^([^=:]+).*:(NoSchedule|NoExecute)$", trimspace(taint))), "")
    ]))
  }))))

  role_taint  = "node-role.kubernetes.io/control-plane:NoSchedule"
  used_pools  = distinct([for node in local.nodes : node.pool])
  pool_taints = { for key in local.used_pools : key => distinct(concat(key == "" && !local.layout.schedulable ? [local.role_taint] : [], local.barring_taints[key])) }

  # By name, since tolerating everything would keep a Deployment's pod on a node that is drained or dead.
  control_plane_tolerations = [
    for taint in local.barring_taints[""] : { key = split(":", taint)[0], operator = "Exists", effect = split(":", taint)[1] } if taint != local.role_taint
  ]
  role_toleration = { key = "node-role.kubernetes.io/control-plane", operator = "Exists", effect = "NoSchedule" }

  # Controllers go to the control planes only when every node is tainted. A tainted pool is left to its workloads.
  all_tainted            = alltrue([for taints in local.pool_taints : length(taints) > 0])
  controller_tolerations = [for toleration in concat([local.role_toleration], local.control_plane_tolerations) : toleration if local.all_tainted]

  # The taints of members are not known here.
  has_members = nonsensitive(sensitive(length(var.members) > 0))
  has_taints  = local.has_members || length(flatten(values(local.barring_taints))) > 0

  # Cilium lifts its own taint once it runs.
  dns_tolerates = concat(["node-role.kubernetes.io/control-plane", "node.cilium.io/agent-not-ready"], local.has.talos ? [] : ["CriticalAddonsOnly"])
  dns_pools = [
    for key in local.used_pools : key if alltrue([
      for taint in local.pools[key].taints : try(strcontains(taint, ":PreferNoSchedule") || contains(local.dns_tolerates, regex("[^=:]*", trimspace(taint))), true)
    ])
  ]
}

# Only a warning: the distribution owns CoreDNS, and its tolerations may have been edited there.
check "cluster_dns_has_a_node" {
  assert {
    condition     = !local.founds || local.has_members || length(local.dns_pools) > 0
    error_message = "The taints of control_plane and of every pool keep CoreDNS off all nodes, so pods could resolve no name. Add a pool without taints, or remove control_plane.taints: control planes keep workloads off already, unless they are schedulable."
  }
}
