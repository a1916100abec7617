# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  distribution       = "k3s"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  control_plane      = { count = 1, ha = false, k3s_config = "---\nflannel-backend: 'none' # Cilium\n---\n" }
  network            = { bridge = "vmbr0", api_vip = "192.0.2.10", ingress_pool = ["192.0.2.200-192.0.2.220"] }
}

run "k3s_without_flannel_waits_for_neither_ready_nodes_nor_metallb" {
  command = plan

  assert {
    condition     = pve_k8s_cluster.this[0].wait_for == "registered" && local.manifests["addon/metallb-pool"].content == ""
    error_message = "The apply would wait for what needs a CNI."
  }
  expect_failures = [check.ingress_pool_is_applied]
}

run "a_cni_among_the_manifests_lets_metallb_have_its_pool" {
  command = plan

  variables {
    manifests = { cilium = { content = "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: c}, spec: {chart: \"cilium\"}}" } }
  }

  assert {
    condition     = strcontains(local.manifests["addon/metallb-pool"].content, "192.0.2.200")
    error_message = "The pool is held back for a CNI that this apply installs."
  }
}

run "talos_needs_no_configuration_for_a_role_without_nodes" {
  command = plan

  variables {
    distribution       = "talos"
    kubernetes_version = null
    talos = {
      control_plane_config = "version: v1alpha1\nmachine: {type: controlplane}\ncluster: {controlPlane: {endpoint: 'https://192.0.2.10:6443'}, network: {cni: {name: none}}}"
      worker_config        = null
    }
    talos_kubeconfig = "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: t}}], clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]}"
    control_plane    = { count = 1, ha = false }
    worker_pools     = { general = { count = 0 } }
    network          = { bridge = "vmbr0", api_vip = "192.0.2.10" }
  }

  assert {
    condition     = !local.has_cni
    error_message = "The control planes' configuration was not read."
  }
}
