# Inside a check, trouble with Proxmox is a warning and blocks no plan.
check "control_planes_are_apart" {
  data "pve_k8s_nodes" "prod" {
    cluster = "prod"
  }

  assert {
    condition     = length(data.pve_k8s_nodes.prod.control_planes_sharing_a_host) == 0
    error_message = "Control planes share a host: ${jsonencode(data.pve_k8s_nodes.prod.control_planes_sharing_a_host)}"
  }
}
