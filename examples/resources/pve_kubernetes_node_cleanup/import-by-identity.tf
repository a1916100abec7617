import {
  to = pve_kubernetes_node_cleanup.node["w-1"]
  identity = {
    node_name = "prod-w-1"
    vm_id     = 120
    vm_uuid   = "5f0c6f1e-8a53-4d0b-9c41-2b7e0d6a9f13"
  }
}
