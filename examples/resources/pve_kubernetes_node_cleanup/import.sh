# By the Node's name. Importing drains nothing, nor does adding vm_id and vm_uuid afterwards.
terraform import pve_kubernetes_node_cleanup.metal prod-metal-1

# Or by name, VM id and VM UUID.
terraform import 'pve_kubernetes_node_cleanup.node["w-1"]' prod-w-1/120/5f0c6f1e-8a53-4d0b-9c41-2b7e0d6a9f13
