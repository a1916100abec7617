import {
  to = pve_sdn_network.prod
  id = "k8sprod"
}
