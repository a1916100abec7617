import {
  to = pve_k8s_node_vm.node["cp-1"]
  id = "120"
}
