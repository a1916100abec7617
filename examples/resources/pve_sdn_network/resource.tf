resource "pve_sdn_network" "prod" {
  name = "k8sprod"
  cidr = "10.50.0.0/24"
}

# On some hosts only, over an underlay with jumbo frames.
resource "pve_sdn_network" "test" {
  name       = "k8stest"
  cidr       = "10.51.0.0/24"
  hosts      = ["pve2", "pve3"]
  exit_hosts = ["pve3"]
  mtu        = 8950
}
