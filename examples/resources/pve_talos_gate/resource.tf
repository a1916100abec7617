variable "kubeconfig" {
  description = "The administrator's kubeconfig, such as kubeconfig_raw of a talos_cluster_kubeconfig."
  type        = string
  sensitive   = true
}

variable "configuration_hash" {
  description = "The machine_configuration_hash of this control plane's talos_machine_configuration_apply."
  type        = string
}

# The next control plane's talos_machine_configuration_apply names this in depends_on.
resource "pve_talos_gate" "cp_1" {
  revision = var.configuration_hash

  kubernetes = {
    kubeconfig = var.kubeconfig
    server     = "https://10.20.0.11:6443"
  }
}
