# One of every resource. Ids, hosts and addresses are fixed, so that each apply builds the same cluster.
# The secrets in the state beside a recorded copy are throwaway ones.

locals {
  kubernetes = { config_path = "kubeconfig" }
  api        = "https://pve.example.com:8006" # Only written into the add-ons' configuration.
}

resource "pve_pool" "prod" {
  name    = "prod"
  comment = "Kubernetes cluster prod"
}

resource "pve_sdn_network" "prod" {
  name = "prod"
  cidr = "10.50.0.0/24"
}

resource "pve_k8s_secrets" "prod" {
  cluster                 = "prod"
  distribution            = "kubeadm"
  endpoint                = "10.50.0.10"
  client_certificate_days = 7300 # A refresh renews them halfway.
}

resource "pve_k8s_template" "base" {
  name        = "base"
  image       = { path = "image.qcow2" }
  storage     = "ceph-vm"
  hosts       = ["pve1"]
  pool        = pve_pool.prod.name
  vm_id_range = { from = 800, to = 809 }
}

resource "pve_k8s_node_vm" "worker" {
  cluster     = "prod"
  name        = "prod-w-1"
  description = "A user's own notes."
  template    = pve_k8s_template.base.ref
  pool        = pve_pool.prod.name
  vm_id       = 201
  hosts       = ["pve2"]
  cores       = 2
  memory_mib  = 2048
  disk_gib    = 8
  tags        = ["k8s"]
  wait_for    = "running"

  networks   = [{ bridge = pve_sdn_network.prod.bridge, address = "10.50.0.61/24", gateway = pve_sdn_network.prod.gateway, mac_address = "BC:24:11:00:02:01" }]
  dns        = { servers = ["192.0.2.53"], search = ["example.com"] }
  data_disks = { scratch = { size_gib = 4 } }
  firewall   = { cluster_cidrs = ["10.50.0.0/24"], rules = { ssh = { port = "22" } } }
  cloud_init = { username = "ops", user_data = "#cloud-config\npackages: [nfs-common]\n" }
  rollout    = { max_unavailable = 2 }
  drain      = { timeout = "5m" }
}

resource "pve_ha_group" "prod" {
  name   = "prod"
  vm_ids = [pve_k8s_node_vm.worker.vm_id]
}

resource "pve_k8s_snapshot" "before" {
  name   = "before"
  vm_ids = [pve_k8s_node_vm.worker.vm_id]

  depends_on = [pve_ha_group.prod]
}

resource "pve_ccm_token" "prod" {
  cluster  = "prod"
  pool     = pve_pool.prod.name
  url      = local.api
  insecure = true
}

resource "pve_csi_token" "prod" {
  cluster  = "prod"
  pool     = pve_pool.prod.name
  url      = local.api
  insecure = true
  storages = { ceph-vm = { default = true } }
}

resource "pve_ceph_client" "prod" {
  name = "k8s-prod"
  pool = { name = "k8s-prod", delete_on_destroy = true }
}

resource "pve_kubernetes_node_cleanup" "metal" {
  node_name  = "metal-1"
  kubernetes = local.kubernetes
}

resource "pve_talos_gate" "prod" {
  revision       = "1"
  kubernetes     = local.kubernetes
  steady_seconds = 0
}

resource "pve_k8s_cluster" "prod" {
  name       = "prod"
  kubernetes = local.kubernetes
  teardown   = false
  manifests  = { settings = { content = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {a: b}}" } }
}
