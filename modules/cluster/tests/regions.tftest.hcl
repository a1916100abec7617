# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  name_prefix        = "prod-west"
  distribution       = "k3s"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"

  join = {
    name         = "prod", name_prefix = "prod", distribution = "k3s", kubernetes_version = "1.34.3"
    api_endpoint = "192.0.2.10", api_vip = "192.0.2.10", addresses = ["192.0.2.10", "192.0.2.11"]
    pod_cidr     = "10.42.0.0/16", service_cidr = "10.43.0.0/16", ccm = false
    bundle       = null, kubeconfig = null, etcd = { ca_certificate = null, client_certificate = null, client_key = null }
  }
}

run "a_region_beside_the_clusters_ranges_keeps_its_ingress_off_the_joined_nodes" {
  command = plan

  variables {
    network = { bridge = "vmbr0", cidr = "10.44.0.0/24", ingress_pool = ["10.44.0.240/29"] }
  }

  assert {
    condition     = contains(data.pve_metallb_config.this[0].node_addresses, "192.0.2.11")
    error_message = "The pool is not checked against the joined cluster's nodes."
  }
}
