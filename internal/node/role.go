package node

import "terraform-provider-pve/internal/client/proxmox"

// RoleIn returns the role that a VM's mark gives it in a cluster, or "" if it is no node of that one.
func RoleIn(cluster string, settings proxmox.Settings, id int) Role {
	if _, m := splitDescription(settings["description"], id); m != nil && m.Cluster == cluster {
		return m.Role
	}
	return ""
}
