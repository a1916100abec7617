# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  control_plane      = { count = 1, ha = false }
  network            = { bridge = "vmbr0", api_vip = "192.0.2.10", ingress_pool = ["192.0.2.200-192.0.2.220"] }
}

run "an_external_pool_brings_metallb_and_is_announced_on_the_second_nic" {
  command = plan

  variables {
    network = {
      bridge   = "vmbr0"
      api_vip  = "192.0.2.10"
      external = { bridge = "vmbr0", vlan = 30, cidr = "198.51.100.0/24", gateway = "198.51.100.1", ingress_pool = ["198.51.100.64/28"] }
    }
  }

  assert {
    condition     = endswith(pve_k8s_cluster.this[0].manifests["addon/metallb"].url, "/metallb-native.yaml")
    error_message = "MetalLB is not installed."
  }
  assert {
    condition     = yamldecode(split("---\n", pve_k8s_cluster.this[0].manifests["addon/metallb-pool"].content)[1]).spec.interfaces == ["eth1"]
    error_message = "The pool is not announced on the external NIC alone."
  }
  assert {
    condition     = data.pve_metallb_config.this[0].gateway == "198.51.100.1" && data.pve_metallb_config.this[0].api_vip == "192.0.2.10"
    error_message = "The pool is not checked against its own network's gateway and the virtual address."
  }
}

run "without_install_addons_the_pool_is_only_an_output" {
  command = plan

  variables {
    install_addons = false
  }

  assert {
    condition     = !anytrue([for name in keys(local.manifests) : startswith(name, "addon/metallb")]) && strcontains(output.metallb_manifest, "192.0.2.200-192.0.2.220")
    error_message = "The apply would wait for CRDs that nothing installs, or the output lacks the pool."
  }
}

run "the_pool_waits_for_a_cni_that_comes_later" {
  command = plan

  variables {
    addons = { cni = { install = false } }
  }

  assert {
    condition     = contains(keys(local.manifests), "addon/metallb") && local.manifests["addon/metallb-pool"].content == ""
    error_message = "The apply would wait for a webhook that cannot start."
  }
  expect_failures = [check.ingress_pool_is_applied]
}
