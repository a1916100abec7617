package mark

// Cluster says which cluster is meant, since two states can give theirs the same name.
type Cluster struct {
	Name string
	// ID is empty for nodes without a cluster_id.
	ID string
}

// Includes tells whether a VM is one of the cluster's nodes. Where either side has no id the name
// decides, because a control plane that went uncounted would put etcd's quorum at risk.
func (c Cluster) Includes(m *Node) bool {
	return m != nil && m.Cluster == c.Name && (m.ClusterID == c.ID || m.ClusterID == "" || c.ID == "")
}

// Owns is the stricter test, for a write that takes a safeguard from the VM.
func (c Cluster) Owns(m *Node) bool { return m != nil && m.ClusterRef() == c }
