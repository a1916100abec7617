// Package health finds out which of a cluster's nodes are down, and why. It joins what Proxmox says
// of the VMs with what Kubernetes says of the Nodes, and changes nothing.
package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/cordon"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// NotReady is the WhyDown of a peer whose only fault is its Node's Ready condition.
const NotReady = "its Node is not Ready"

// Peer is one of the cluster's nodes: a VM, a Node, or both.
type Peer struct {
	kubenode.Identity
	ControlPlane bool
	// WhyDown is empty for a node that is up.
	WhyDown string
	// Off is true if its VM is provably powered off, and WantedOff if the configuration asks for that.
	Off, WantedOff bool
	// HostDown marks a VM that cannot be read because its host is down. It may or may not be the cluster's.
	HostDown bool
	// AgentAnswers asks the guest agent. It is nil for a VM without one.
	AgentAnswers func(context.Context) bool

	// ResumeRoll is set while a roll of the node is unfinished. It takes the roll as far as it can
	// without waiting, and reports whether that was the end.
	ResumeRoll func(context.Context) (bool, error)
	// BackBy is until when that roll may wait for the node to come back.
	BackBy time.Time

	// Node is nil if it has none, or Kubernetes was not asked.
	Node *corev1.Node
}

// IsMachine reports whether the peer's Node is that of a machine.
func (p Peer) IsMachine(machine kubenode.Identity) bool { return p.Node != nil && machine.Is(p.Node) }

// VMs returns the cluster's node VMs as Proxmox has them now. It is nil where the provider does not manage them.
type VMs func(context.Context) ([]Peer, error)

// List calls the function, unless it is nil.
func (vms VMs) List(ctx context.Context) ([]Peer, error) {
	if vms == nil {
		return nil, nil
	}
	return vms(ctx)
}

// Gather returns the peers of a node, itself included. Without Kubernetes access they are the VMs alone.
func Gather(ctx context.Context, self *kubenode.Handle, vms VMs) ([]Peer, error) {
	peers, err := vms.List(ctx)
	if err != nil || self.Client == nil {
		return peers, err
	}
	var nodes *corev1.NodeList
	err = self.Retry(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		nodes, err = self.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return settleUnregistered(attachNodes(peers, nodes.Items, self.Name)), nil
}

// attachNodes gives each VM its Node. Of the Nodes without a VM of ours it adds those that matter
// to a roll: control planes, those that a run has cordoned, and those that may be on a dead host.
func attachNodes(peers []Peer, nodes []corev1.Node, self string) []Peer {
	// Proxmox forgets the names of a dead host's VMs after five minutes, and lists a new VM under the
	// last name that its id had. Any Node that is down may then be one of those VMs.
	hasUnnamedVM := slices.ContainsFunc(peers, func(p Peer) bool {
		return p.HostDown && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == p.Name })
	})
	for i := range nodes {
		node := &nodes[i]
		mayBeOnDeadHost := hasUnnamedVM && !kubenode.IsReady(node)
		at := slices.IndexFunc(peers, func(p Peer) bool { return p.Node == nil && p.matches(node) })
		if at < 0 {
			matters := kubenode.IsControlPlane(node) || cordon.IsByProvider(node) || mayBeOnDeadHost || node.Name == self
			if !matters || slices.ContainsFunc(peers, Named(node.Name)) {
				continue
			}
			at, peers = len(peers), append(peers, Peer{Identity: kubenode.Identity{Name: node.Name, UID: string(node.UID)}})
		}
		p := &peers[at]
		p.attach(node)
		if mayBeOnDeadHost && p.UUID == "" && !p.ControlPlane && p.WhyDown == NotReady {
			p.WhyDown += ", and a host is down that may have its VM"
		}
	}
	return peers
}

// settleUnregistered counts a VM without a Node as down. It drops one that cannot be read, and one whose
// name has a Node all the same: a VM that was given up with its host may be back beside its successor.
func settleUnregistered(peers []Peer) (kept []Peer) {
	for _, p := range peers {
		if p.Node == nil {
			if p.HostDown || slices.ContainsFunc(peers, func(other Peer) bool { return other.Node != nil && other.Name == p.Name }) {
				continue
			}
			p.WhyDown = cmp.Or(p.WhyDown, "it has no Node")
		}
		kept = append(kept, p)
	}
	return kept
}

// matches goes by the name only for a VM whose UUID is unknown.
func (p Peer) matches(node *corev1.Node) bool {
	if p.UUID == "" {
		return p.Name == node.Name
	}
	return p.Is(node)
}

func (p *Peer) attach(node *corev1.Node) {
	p.Name, p.Node = node.Name, node
	// The role of a VM that cannot be read was a guess.
	p.ControlPlane = p.ControlPlane && !p.HostDown || kubenode.IsControlPlane(node)
	if !kubenode.IsReady(node) {
		p.WhyDown = cmp.Or(p.WhyDown, NotReady)
	}
	if len(p.Addresses) > 0 {
		return
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			p.Addresses = append(p.Addresses, address.Address)
		}
	}
}

// FromNodes returns the peers as Kubernetes alone has them.
func FromNodes(nodes []corev1.Node) []Peer {
	peers := make([]Peer, len(nodes))
	for i := range nodes {
		peers[i].attach(&nodes[i])
	}
	return peers
}

// AskGuestAgents counts a peer as down if its guest agent does not answer. It is for a cluster without Kubernetes access.
func AskGuestAgents(ctx context.Context, peers []Peer) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range peers {
		if p := &peers[i]; p.WhyDown == "" && p.AgentAnswers != nil {
			group.Go(func() error {
				if !p.AgentAnswers(ctx) {
					p.WhyDown = "its guest agent does not answer"
				}
				return nil
			})
		}
	}
	_ = group.Wait()
}

func Named(name string) func(Peer) bool { return func(p Peer) bool { return p.Name == name } }

// OtherControlPlanes returns the control planes beside the named node.
func OtherControlPlanes(peers []Peer, self string) []Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p Peer) bool { return !p.ControlPlane || p.Name == self })
}

// AllOff reports whether every peer's VM is provably powered off.
func AllOff(peers []Peer) bool {
	return !slices.ContainsFunc(peers, func(p Peer) bool { return !p.Off })
}
