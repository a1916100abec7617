// Package rollout takes nodes out of a Kubernetes cluster, for a while or for good, without
// hurting what runs on it or etcd's quorum.
package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// Cluster is one resource's way to its cluster.
type Cluster struct {
	Queue *Gate
	// Client is nil without Kubernetes access.
	Client *kube.Client
	Etcd   etcd.Access
	Drain  drain.Policy
	// VMs returns the cluster's node VMs as Proxmox has them now. It is nil where they are not ours.
	VMs func(context.Context) ([]Peer, error)
	// PendingClusterCheck is set while an outage leaves open whether these Nodes are our cluster's.
	PendingClusterCheck func(context.Context, []corev1.Node) error
}

// Peer is one of the cluster's nodes.
type Peer struct {
	kubenode.Identity
	ControlPlane bool
	// WhyDown says why it is down, and is empty when it is well.
	WhyDown string
	// Off tells that its VM is provably powered off, and MeantOff that the configuration wants it so.
	Off, WantedOff bool
	// HostDown marks a VM on a host that is down. It may or may not be the cluster's.
	HostDown bool
	// AgentAnswers asks the guest agent, for a cluster without Kubernetes access.
	AgentAnswers func(context.Context) bool

	// ResumeRoll is set while a roll of the node is unfinished. It takes the roll as far as it can
	// without waiting, and tells whether that was the end.
	ResumeRoll func(context.Context) (bool, error)
	// BackBy is how long that roll may yet wait for the node to come back.
	BackBy time.Time

	found *corev1.Node
	// drainedElsewhere tells that another run has cordoned it, and is still at work.
	drainedElsewhere bool
	// onlyTainted tells that its trouble is a start-up taint, and nothing else.
	onlyTainted bool
}

// bootPatience is how long a node that has just been started counts as coming up, and not as down.
const bootPatience = 10 * time.Minute

// peers joins what Proxmox and Kubernetes say. Of the Nodes without a VM of ours it counts those
// that matter to a roll: control planes, and those that a roll elsewhere has in hand.
func (m *member) peers(ctx context.Context) ([]Peer, error) {
	peers, err := m.vms(ctx)
	if err != nil || m.client == nil {
		return peers, err
	}
	var nodes *corev1.NodeList
	err = m.call(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		nodes, err = m.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	// Proxmox forgets the names of a dead host's VMs after five minutes, and lists a new VM under the
	// last name that its id had. Any Node that is down may then be one.
	nameless := slices.ContainsFunc(peers, func(p Peer) bool {
		return p.HostDown && !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == p.Name })
	})
	for i := range nodes.Items {
		found := &nodes.Items[i]
		at := slices.IndexFunc(peers, func(p Peer) bool {
			return p.found == nil && (p.UUID == "" && p.Name == found.Name || p.UUID != "" && p.Is(found))
		})
		suspect := nameless && !kubenode.IsReady(found)
		if at < 0 && (kubenode.IsControlPlane(found) || cordonedByUs(found) || suspect || found.Name == m.node.Name) && !slices.ContainsFunc(peers, named(found.Name)) {
			at, peers = len(peers), append(peers, Peer{Identity: kubenode.Identity{Name: found.Name, UID: string(found.UID)}})
		}
		if at >= 0 {
			peers[at].observe(found)
			if p := &peers[at]; suspect && p.UUID == "" && !p.ControlPlane && p.WhyDown == notReady {
				p.WhyDown += ", and a host is down that may have its VM"
			}
		}
	}
	// A VM that was given up with its host may be back beside its successor, which has the Node.
	registered := slices.DeleteFunc(slices.Clone(peers), func(p Peer) bool { return p.found == nil })
	peers = slices.DeleteFunc(peers, func(p Peer) bool {
		return p.found == nil && (p.HostDown || slices.ContainsFunc(registered, named(p.Name)))
	})
	for i := range peers {
		if peers[i].found == nil {
			peers[i].WhyDown = cmp.Or(peers[i].WhyDown, "it has no Node")
		}
	}
	return peers, nil
}

func (m *member) vms(ctx context.Context) ([]Peer, error) {
	if m.cluster.VMs == nil {
		return nil, nil
	}
	return m.cluster.VMs(ctx)
}

const notReady = "its Node is not Ready"

func (p *Peer) observe(found *corev1.Node) {
	if p.HostDown {
		p.ControlPlane = false
	}
	p.Name, p.found = found.Name, found
	p.ControlPlane = p.ControlPlane || kubenode.IsControlPlane(found)
	if !kubenode.IsReady(found) {
		p.WhyDown = cmp.Or(p.WhyDown, notReady)
	}
	if len(p.Addresses) > 0 {
		return
	}
	for _, address := range found.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			p.Addresses = append(p.Addresses, address.Address)
		}
	}
}

func named(name string) func(Peer) bool { return func(p Peer) bool { return p.Name == name } }

// otherControlPlanes returns the control planes beside the node itself.
func (m *member) otherControlPlanes(peers []Peer) []Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p Peer) bool { return !p.ControlPlane || p.Name == m.node.Name })
}

// CountControlPlanes is for the plan, which a cluster that does not answer must not hold up.
func (c Cluster) CountControlPlanes(ctx context.Context) (int, error) {
	m := c.member(kubenode.Identity{})
	if m.client != nil && m.probe(ctx) != nil {
		m.client = nil
	}
	peers, err := m.peers(ctx)
	return len(m.otherControlPlanes(peers)), err
}

// ResolveName returns the node under the name that its machine's Node really has. Without this, a
// mistaken name would pass for a Node that is gone, and the machine would go undrained.
func (c Cluster) ResolveName(ctx context.Context, node kubenode.Identity) kubenode.Identity {
	m := c.member(node)
	if m.client == nil || node.UUID == "" {
		return node
	}
	if found, err := m.peek(ctx); found != nil || err != nil {
		return node
	}
	nodes, err := listNodes(ctx, m.client)
	if err != nil {
		return node
	}
	for _, found := range nodes {
		if kubenode.SameUUID(node.UUID, found.Status.NodeInfo.SystemUUID) {
			problem.Warn(ctx, problem.At("node_name", "Node "+node.Name+" is registered as "+found.Name,
				"That Node has the VM's UUID, so it is the one that is drained. Set node_name to %q.", found.Name))
			node.Name = found.Name
			break
		}
	}
	return node
}
