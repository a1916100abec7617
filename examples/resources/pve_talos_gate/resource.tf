# The next control plane's talos_machine_configuration_apply names this in depends_on.
resource "pve_talos_gate" "cp_1" {
  revision = talos_machine_configuration_apply.cp_1.machine_configuration_hash

  kubernetes = {
    kubeconfig = talos_cluster_kubeconfig.prod.kubeconfig_raw
    server     = "https://10.20.0.11:6443"
  }
}
