package node

import "slices"

// ClusterRef says which cluster is meant, since two states can give theirs the same name.
type ClusterRef struct {
	Name string
	// ID is empty for nodes without a cluster_id.
	ID string
}

func (s Settings) clusterRef() ClusterRef { return ClusterRef{s.Cluster, s.ClusterID} }

func (m mark) clusterRef() ClusterRef { return ClusterRef{m.Cluster, m.ClusterID} }

// counts tells whether a VM is one of the cluster's nodes. Where either side has no id the name
// decides, because a control plane that went uncounted would put etcd's quorum at risk.
func (c ClusterRef) counts(m *mark) bool {
	return m != nil && m.Cluster == c.Name && (m.ClusterID == c.ID || m.ClusterID == "" || c.ID == "")
}

// owns is the stricter test, for a write that takes a safeguard from the VM.
func (c ClusterRef) owns(m *mark) bool { return m != nil && m.clusterRef() == c }

// inherits is counts for a create. It adds what a first apply left that was killed before it saved
// any state, and with it the id: VMs of an id under which none was ever finished.
func (c ClusterRef) inherits(m *mark, residents []resident) bool {
	if m == nil || m.Cluster != c.Name {
		return false
	}
	return c.counts(m) || m.Unfinished && !slices.ContainsFunc(residents, func(r resident) bool {
		return m.clusterRef().owns(r.mark) && !r.mark.Unfinished
	})
}
