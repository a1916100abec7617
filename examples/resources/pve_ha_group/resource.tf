resource "pve_k8s_node_vm" "control_plane" {
  count = 3

  cluster  = "prod"
  name     = "prod-cp-${count.index + 1}"
  role     = "control-plane"
  template = "ubuntu-shared"
  storage  = "ceph-vm" # HA needs disks that every host can reach.
}

resource "pve_ha_group" "control_planes" {
  name   = "prod-cp"
  vm_ids = pve_k8s_node_vm.control_plane[*].vm_id
}
