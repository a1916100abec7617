import {
  to = pve_sdn_network.prod
  identity = {
    name = "k8sprod"
  }
}
