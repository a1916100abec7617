# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  control_plane      = { count = 1 }
  worker_pools       = { general = { count = 1, address_block = 1 } }
  install_addons     = false
}

run "each_role_opens_only_what_it_serves" {
  command = plan

  variables {
    network = { bridge = "vmbr0", cidr = "192.0.2.0/24", api_vip = "192.0.2.10" }
    firewall = {
      presets = { kubernetes_api = ["203.0.113.0/24"], etcd = ["203.0.113.7"], http = ["203.0.113.0/24"] }
      rules   = { node-ports = { protocol = "tcp", port = "30000-32767", sources = ["203.0.113.0/24"], roles = ["worker"] } }
    }
  }

  assert {
    condition     = join(" ", keys(pve_k8s_node_vm.control_plane["prod-cp-1"].firewall.presets)) == "etcd kubernetes_api" && length(pve_k8s_node_vm.control_plane["prod-cp-1"].firewall.rules) == 0
    error_message = "A control plane that takes no ingress has other ports open."
  }
  assert {
    condition     = jsonencode(pve_k8s_node_vm.worker["prod-general-1"].firewall.presets) == jsonencode({ http = ["203.0.113.0/24"], https = [] }) && length(pve_k8s_node_vm.worker["prod-general-1"].firewall.rules) == 1
    error_message = "A worker has other ports open than ingress and its rule."
  }
  assert {
    condition     = pve_k8s_node_vm.worker["prod-general-1"].firewall.cluster_cidrs == toset(["192.0.2.0/24", "10.244.0.0/16", "192.0.2.10"])
    error_message = "The cluster is its nodes' network, its pods and its VIP."
  }
}

run "the_zones_hosts_bound_the_nodes_and_ha_and_the_template_boots_on_it" {
  command = plan

  variables {
    template = null
    image    = { url = "https://images.example.com/node.img", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000", prepare = { address = "10.20.0.2/24" } }
    network  = { sdn = { name = "prod", cidr = "10.20.0.0/24", hosts = ["pve2", "pve3"] }, dns = ["192.0.2.53"], api_vip = "10.20.0.10", ingress_pool = ["10.20.0.240/29"] }
  }

  assert {
    condition = alltrue([
      for hosts in [pve_k8s_node_vm.worker["prod-general-1"].hosts, pve_ha_group.control_plane[0].hosts, pve_k8s_template.this[0].hosts] : toset(hosts) == toset(["pve2", "pve3"])
    ])
    error_message = "Something may land on a host that lacks the network."
  }
  assert {
    condition     = pve_k8s_template.this[0].bridge == "prod" && pve_k8s_template.this[0].prepare.gateway == "10.20.0.1" && one(pve_k8s_template.this[0].prepare.dns) == "192.0.2.53"
    error_message = "The template's boot cannot reach its packages."
  }
}
