# All control planes at one point, and a copy of etcd outside Proxmox.
resource "pve_k8s_snapshot" "control_plane" {
  name   = "before-1-34"
  vm_ids = [for node in pve_k8s_node_vm.control_plane : node.vm_id]

  etcd_snapshot_path = "${path.root}/backups/etcd-before-1-34.db"
  etcd = {
    ca_certificate     = file("pki/etcd/ca.crt")
    client_certificate = file("pki/etcd/healthcheck-client.crt")
    client_key         = file("pki/etcd/healthcheck-client.key")
  }

  rollback_count = 0 # Raise it to roll back.
}

# One worker's upgrade window: drained until this resource is destroyed.
resource "pve_k8s_snapshot" "worker" {
  name   = "upgrade"
  vm_ids = [pve_k8s_node_vm.worker["w-1"].vm_id]
  drain  = {}
}
