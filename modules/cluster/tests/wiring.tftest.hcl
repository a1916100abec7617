# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.
# They show that the provider's results reach the resources. The results have table tests of their own, in Go.

variables {
  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
}

run "nodes_get_their_settings_and_the_cluster_its_addons" {
  command = plan

  variables {
    network = {
      bridge   = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10", pod_cidr = "10.42.0.0/16"
      external = { bridge = "vmbr0", vlan = 30, cidr = "198.51.100.0/24", gateway = "198.51.100.1", ingress_pool = ["198.51.100.64/28"] }
    }
    control_plane  = { count = 4 }
    worker_pools   = { a = { count = 2, address_block = 1 } }
    node_overrides = { prod-cp-1 = { removed = true }, prod-a-2 = { address = "192.0.2.250", memory_mib = 2048 } }
    firewall       = { rules = { ssh = { protocol = "tcp", port = "22", roles = ["worker"] } } }
    kubernetes     = { server = "https://127.0.0.1:16443" }
    etcd           = { endpoints = ["https://127.0.0.1:12379"] }
    csi            = { storages = { local-lvm = {} } }
    rollout        = { reboot = true }
    timeouts       = { create = "11m", update = "12m" }
    addons = {
      ccm = { url = "https://mirror.example.com/ccm.yml" }
      csi = { url = "https://mirror.example.com/csi.yml", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000" }
    }
  }

  assert {
    condition     = output.addresses == { prod-cp-2 = "192.0.2.12", prod-cp-3 = "192.0.2.13", prod-cp-4 = "192.0.2.14", prod-a-1 = "192.0.2.61", prod-a-2 = "192.0.2.250" }
    error_message = "A node has another name or address."
  }
  assert {
    condition     = [for node in pve_k8s_node_vm.worker : node.memory_mib] == [4096, 2048]
    error_message = "The override did not reach its node alone."
  }
  assert {
    condition     = length(pve_k8s_node_vm.control_plane["prod-cp-2"].firewall.rules) == 0 && length(pve_k8s_node_vm.worker["prod-a-1"].firewall.rules) == 1
    error_message = "A node has another role's firewall."
  }
  assert {
    condition     = local.ha_nodes == ["prod-cp-2", "prod-cp-3", "prod-cp-4"]
    error_message = "Control planes on shared storage belong under HA, and no worker does."
  }
  assert {
    condition     = pve_k8s_node_vm.control_plane["prod-cp-2"].kubernetes.server == "https://127.0.0.1:16443"
    error_message = "The tunnel to the API server was dropped."
  }
  assert {
    condition     = one(pve_k8s_node_vm.control_plane["prod-cp-2"].etcd.endpoints) == "https://127.0.0.1:12379"
    error_message = "The tunnel to etcd was dropped."
  }
  assert {
    condition = alltrue([
      for limits in [pve_k8s_cluster.this[0].timeouts, pve_k8s_node_vm.control_plane["prod-cp-2"].timeouts, pve_k8s_node_vm.worker["prod-a-1"].timeouts] :
      limits.create == "11m" && limits.update == "12m"
    ])
    error_message = "A wait does not end when the call says."
  }
  assert {
    condition     = pve_k8s_node_vm.control_plane["prod-cp-2"].rollout.reboot
    error_message = "The control planes may not restart."
  }
  assert {
    condition     = pve_ccm_token.this[0].pool == "prod" && pve_csi_token.this[0].pool == "prod"
    error_message = "A token sees more than the cluster's pool."
  }
  assert {
    condition     = pve_k8s_cluster.this[0].manifests["addon/cni"].replace["10.244.0.0/16"] == "10.42.0.0/16"
    error_message = "flannel keeps its own pod network."
  }
  assert {
    condition     = length(local.addon_manifests.ccm.replace) > 0 && length(local.addon_manifests.csi.replace) + length(local.addon_manifests.csi.omit) == 0
    error_message = "A mirror has lost the pinned file's edits, or another manifest has them."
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

run "a_lone_tainted_control_plane_without_a_cni_draws_warnings" {
  command = plan

  variables {
    storage       = "local-lvm"
    network       = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", ingress_pool = ["192.0.2.240"] }
    control_plane = { count = 1, taints = ["dedicated=control:NoSchedule"] }
    rollout       = { rebuild = true }
    addons        = { cni = { install = false }, ccm = { content = "{ apiVersion: v1, kind: Namespace, metadata: { name: ccm } }" } }
  }

  assert {
    condition     = pve_k8s_secrets.this[0].endpoint == "192.0.2.11" && !pve_k8s_node_vm.control_plane["prod-cp-1"].rollout.rebuild
    error_message = "The endpoint is wrong, or the only copy of etcd may be erased."
  }
  assert {
    condition     = length(pve_ha_group.control_plane) == 0
    error_message = "HA cannot move a VM off local storage."
  }
  assert {
    condition     = pve_k8s_cluster.this[0].wait_for == "registered" && contains(keys(local.manifests), "addon/metallb") && local.manifests["addon/metallb-pool"].content == ""
    error_message = "The apply would wait for what needs a CNI."
  }
  assert {
    condition     = length(local.addon_manifests.ccm.replace) == 0
    error_message = "A manifest given as content has the pinned one's edits."
  }
  assert {
    condition     = local.helm_tolerations.csi.tolerations[*].key == tolist(["node-role.kubernetes.io/control-plane", "dedicated"])
    error_message = "The CSI chart's controller would have no node."
  }
  expect_failures = [check.ingress_pool_is_applied, check.cluster_dns_has_a_node]
}

run "templates_and_nodes_keep_to_a_private_network" {
  command = plan

  variables {
    template       = null
    image          = { url = "https://images.example.com/node.img", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000", prepare = { address = "10.20.0.2/24" } }
    network        = { sdn = { name = "prod", cidr = "10.20.0.0/24", hosts = ["pve2", "pve3"] }, dns = ["192.0.2.53"], api_vip = "10.20.0.10", ingress_pool = ["10.20.0.240/29"] }
    control_plane  = { count = 2 }
    worker_pools   = { a = { count = 1, address_block = 1, image = { url = "https://images.example.com/a.img", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000" } } }
    install_addons = false
  }

  assert {
    condition = alltrue([
      for hosts in [pve_k8s_node_vm.worker["prod-a-1"].hosts, pve_ha_group.control_plane[0].hosts, pve_k8s_template.this[0].hosts] : toset(hosts) == toset(["pve2", "pve3"])
    ])
    error_message = "Something may land on a host that lacks the network."
  }
  assert {
    condition     = pve_k8s_template.this[0].bridge == "prod" && pve_k8s_template.this[0].prepare.gateway == "10.20.0.1" && one(pve_k8s_template.this[0].prepare.dns) == "192.0.2.53"
    error_message = "The template's boot cannot reach its packages."
  }
  assert {
    condition     = pve_k8s_template.pool["a"].image.url == "https://images.example.com/a.img"
    error_message = "The pool's template has another image."
  }
  assert {
    condition     = !anytrue([for name in keys(local.manifests) : startswith(name, "addon/metallb")]) && strcontains(output.metallb_manifest, "10.20.0.240/29")
    error_message = "The apply would wait for CRDs that nothing installs, or the output lacks the pool."
  }
  expect_failures = [check.odd_number_of_control_planes]
}

run "a_region_keeps_its_ingress_off_the_joined_nodes" {
  command = plan

  variables {
    name_prefix = "prod-west"
    network     = { bridge = "vmbr0", cidr = "10.44.0.0/24", ingress_pool = ["10.44.0.240/29"] }
    join = {
      name         = "prod", name_prefix = "prod", distribution = "kubeadm", kubernetes_version = "1.34.3"
      api_endpoint = "192.0.2.10", api_vip = "192.0.2.10", addresses = ["192.0.2.10", "192.0.2.11"]
      pod_cidr     = "10.42.0.0/16", service_cidr = "10.43.0.0/16", ccm = false
      bundle       = null, kubeconfig = null, etcd = { ca_certificate = null, client_certificate = null, client_key = null }
    }
  }

  assert {
    condition     = contains(data.pve_metallb_config.this[0].node_addresses, "192.0.2.11")
    error_message = "The pool is not checked against the joined cluster's nodes."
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
    condition     = pve_k8s_cluster.this[0].wait_for == "registered"
    error_message = "The control planes' configuration was not read."
  }
  assert {
    condition     = pve_k8s_node_vm.control_plane["prod-cp-1"].etcd == null && length(pve_ha_group.control_plane) == 0
    error_message = "A VM without a way to etcd was given one, or HA was not switched off."
  }
}
