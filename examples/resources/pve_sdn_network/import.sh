# The id is the name of a network that this provider made.
terraform import pve_sdn_network.prod k8sprod
