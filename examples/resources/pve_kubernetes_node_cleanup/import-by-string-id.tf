import {
  to = pve_kubernetes_node_cleanup.metal
  id = "prod-metal-1"
}
