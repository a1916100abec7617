# By id, or as bpg (pve1/120) or Telmate (pve1/qemu/120) write it.
terraform import 'pve_k8s_node_vm.node["cp-1"]' 120
