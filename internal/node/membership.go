package node

// Membership returns the cluster and the role that a VM's description gives it. Both are empty for
// a VM that is no node of ours.
func Membership(description string, id int) (string, Role) {
	if _, m := splitDescription(description, id); m != nil {
		return m.Cluster, m.Role
	}
	return "", ""
}
