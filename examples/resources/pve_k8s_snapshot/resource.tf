variable "nodes" {
  description = "The cluster's VMs by name, such as the nodes output of the cluster module."
  type        = map(object({ vm_id = number, role = string }))
}

variable "etcd" {
  description = "A client of the cluster's etcd, such as the etcd of a pve_k8s_secrets."
  type        = object({ ca_certificate = string, client_certificate = string, client_key = string })
  sensitive   = true
}

# All control planes at one point, and a copy of etcd outside Proxmox.
resource "pve_k8s_snapshot" "control_plane" {
  name   = "before-1-34"
  vm_ids = [for node in var.nodes : node.vm_id if node.role == "control-plane"]

  etcd_snapshot_path = "${path.root}/backups/etcd-before-1-34.db"
  etcd               = var.etcd

  rollback_count = 0 # Raise it to roll back.
}

# One worker's upgrade window: drained until this resource is destroyed.
resource "pve_k8s_snapshot" "worker" {
  name   = "upgrade"
  vm_ids = [var.nodes["prod-w-1"].vm_id]
  drain  = {}
}
