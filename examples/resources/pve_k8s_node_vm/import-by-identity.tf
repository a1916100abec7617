import {
  to = pve_k8s_node_vm.node["cp-1"]
  identity = {
    vm_id = 120
  }
}
