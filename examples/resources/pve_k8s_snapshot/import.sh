# The id is the snapshot's name and any one of its VMs. Only this provider's snapshots can be imported.
terraform import pve_k8s_snapshot.control_plane before-1-34/211
