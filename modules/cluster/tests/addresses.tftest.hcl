# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10" }
  control_plane      = { count = 1 }
  install_addons     = false
}

run "each_pool_counts_within_its_own_block_and_one_node_can_differ" {
  command = plan

  variables {
    control_plane = { count = 4 }
    worker_pools  = { zeta = { count = 3, address_block = 1 }, alpha = { count = 1, address_block = 3 } }
    node_overrides = {
      prod-cp-1   = { removed = true }
      prod-zeta-2 = { removed = true }
      prod-zeta-3 = { address = "192.0.2.250", memory_mib = 2048, hosts = ["pve2"] }
    }
  }

  assert {
    condition = output.addresses == {
      prod-cp-2   = "192.0.2.12", prod-cp-3 = "192.0.2.13", prod-cp-4 = "192.0.2.14"
      prod-zeta-1 = "192.0.2.61", prod-zeta-3 = "192.0.2.250", prod-alpha-1 = "192.0.2.161"
    }
    error_message = "A node has another name or address."
  }
  assert {
    condition     = [for node in pve_k8s_node_vm.worker : node.memory_mib] == [4096, 4096, 2048]
    error_message = "The override did not reach its node alone."
  }
  assert {
    condition     = local.ha_nodes == ["prod-cp-2", "prod-cp-3", "prod-cp-4"]
    error_message = "Control planes on shared storage belong under HA, and no worker does."
  }
}

run "a_lone_control_plane_serves_the_api_on_its_own_address_and_is_never_rebuilt" {
  command = plan

  variables {
    storage = "local-lvm"
    network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1" }
    rollout = { rebuild = true }
  }

  assert {
    condition     = pve_k8s_secrets.this[0].endpoint == "192.0.2.11" && !pve_k8s_node_vm.control_plane["prod-cp-1"].rollout.rebuild
    error_message = "The endpoint is wrong, or the only copy of etcd may be erased."
  }
  assert {
    condition     = length(pve_ha_group.control_plane) == 0
    error_message = "HA cannot move a VM off local storage."
  }
}

run "an_even_number_of_control_planes_draws_a_warning" {
  command = plan

  variables {
    control_plane = { count = 2 }
  }

  expect_failures = [check.odd_number_of_control_planes]
}
