import {
  to = pve_k8s_snapshot.control_plane
  identity = {
    name  = "before-1-34"
    vm_id = 211
  }
}
