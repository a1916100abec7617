# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  distribution       = "k3s"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", api_vip = "192.0.2.10" }
}

run "with_an_open_pool_only_the_ccm_tolerates_the_control_planes_taints" {
  command = plan

  variables {
    control_plane = { count = 1, ha = false, taints = ["slow:PreferNoSchedule"], k3s_config = "node-taint: CriticalAddonsOnly=true:NoExecute" }
    worker_pools  = { general = { count = 1, taints = ["slow:PreferNoSchedule"] } }
  }

  assert {
    condition     = jsonencode(local.control_plane_tolerations) == jsonencode([{ key = "CriticalAddonsOnly", operator = "Exists", effect = "NoExecute" }])
    error_message = "The taint in k3s_config is not the only one tolerated."
  }
  assert {
    condition     = length(local.controller_tolerations) == 0 && pve_k8s_cluster.this[0].wait_for == null
    error_message = "Controllers may leave the open pool, or the apply does not wait for k3s's flannel."
  }
}

run "taints_that_leave_coredns_no_node_are_warned_of" {
  command = plan

  variables {
    control_plane = { count = 1, ha = false, taints = ["dedicated=control:NoSchedule"] }
    worker_pools  = { gpu = { count = 1, taints = ["gpu:NoExecute"] }, general = { count = 0 } }
  }

  assert {
    condition     = local.helm_tolerations.csi.tolerations[*].key == ["node-role.kubernetes.io/control-plane", "dedicated"]
    error_message = "The CSI chart's controller would have no node."
  }
  expect_failures = [check.cluster_dns_has_a_node]
}
