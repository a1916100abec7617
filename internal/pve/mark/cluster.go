package mark

// Cluster identifies a Kubernetes cluster. The name is not enough, since two states can give theirs the same one.
type Cluster struct {
	Name string
	// ID is empty for nodes without a cluster_id.
	ID string
}

// Includes tells whether a VM is one of the cluster's nodes. Where either side has no id the name decides, because
// a control plane that went uncounted would put etcd's quorum at risk.
func (c Cluster) Includes(m *Node) bool {
	return m != nil && m.Cluster == c.Name && (m.ClusterID == c.ID || m.ClusterID == "" || c.ID == "")
}

// Owns also requires equal ids. It is for writes that remove a safeguard from the VM.
func (c Cluster) Owns(m *Node) bool { return m != nil && m.ClusterRef() == c }

// BootstrapRole says what a control plane's first boot does about its cluster. Once it has joined, it is Settled.
type BootstrapRole string

const (
	// Settled has nothing to decide: it is a worker, a control plane that has joined, or one without the bootstrap attribute.
	Settled BootstrapRole = ""
	// NotSeeded has no cloud-init data yet, and so cannot hold a cluster.
	NotSeeded   BootstrapRole = "none"
	Initialises BootstrapRole = "init"
	Joins       BootstrapRole = "join"
)

// Verb is the role as an error message words it.
func (r BootstrapRole) Verb() string {
	if r == Initialises {
		return "initialise"
	}
	return "join"
}

// Membership returns the cluster and the role that a VM's description gives it. Both are empty for
// a VM that is no node of ours.
func Membership(description string, id int) (string, Role) {
	if _, m := ReadNode(description, id); m != nil {
		return m.Cluster, m.Role
	}
	return "", ""
}

// Role is what a node does in its cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)
