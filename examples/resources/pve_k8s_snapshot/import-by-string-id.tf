import {
  to = pve_k8s_snapshot.control_plane
  id = "before-1-34/211"
}
