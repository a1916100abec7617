// Package members finds the VMs that belong to a Kubernetes cluster, by their marks, and matches them with its Nodes.
//
// Read members.go first. ownership.go proves that a Proxmox endpoint and a kubeconfig are the ones that a state
// was made with, and teardown.go notes in the marks that a whole cluster is being destroyed.
package members

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Service finds the VMs and the Nodes of Kubernetes clusters. One serves a whole run.
type Service struct {
	inventory *inventory.Inventory
	nodeLists cache.Answers[*kube.Client, []corev1.Node]
}

func New(inv *inventory.Inventory) *Service { return &Service{inventory: inv} }

// Member is one of a cluster's node VMs, as Proxmox has it now.
type Member struct {
	Name       string
	ID         int
	Host, UUID string
	Role       mark.Role
	Running    bool
	// IPv4 and IPv6 are empty unless static.
	IPv4, IPv6 string
	Pending    []string

	Mark mark.Node
	// Machine is nil if the VM could not be read again.
	Machine *vm.Machine
}

// Node is the member as its cluster knows it.
func (m Member) Node() kubenode.Identity {
	return kubenode.Identity{Name: m.Mark.KubernetesName(), UUID: m.UUID}
}

// WithAddresses is Node with the static addresses, by which its etcd member can be found.
func (m Member) WithAddresses() kubenode.Identity {
	n := m.Node()
	n.Addresses = addressing.Known(m.IPv4, m.IPv6)
	return n
}

// NotSeeded tells that a control plane is known to be off and to have no seed yet, so it cannot hold a cluster.
func (m Member) NotSeeded() bool {
	return m.Mark.BootstrapRole == mark.NotSeeded && m.Machine != nil && !m.Running
}

func NodeNames(found []Member) []string {
	return lists.Map(found, func(member Member) string { return member.Node().Name })
}

// List returns the VMs that carry a cluster's mark, and the guests that cannot be read because their host is down.
func (s *Service) List(ctx context.Context, cluster mark.Cluster) (found []Member, unreadable []proxmox.Guest, err error) {
	now := time.Now()
	listing, guests, err := s.inventory.GuestsSince(ctx, now)
	if err != nil {
		return nil, nil, err
	}
	for _, guest := range s.inventory.Reserved.Overlay(guests) {
		switch listed, isListed := listing.Guests[guest.ID]; {
		case cluster.Includes(guest.Mark) && isListed:
			found = append(found, Member{ID: guest.ID, Host: listed.Host, Mark: *guest.Mark})
		case guest.Mark == nil && isListed && guest.HostDown:
			unreadable = append(unreadable, listed)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range found {
		group.Go(func() error { return s.ReadMember(ctx, &found[i], now) })
	}
	err = group.Wait()
	return withoutDuplicates(ctx, slices.DeleteFunc(found, func(m Member) bool { return !cluster.Includes(&m.Mark) })), unreadable, err
}

// withoutDuplicates warns of two VMs with one node's mark, as when a host that was given up returns,
// and drops one that is stopped while the other runs.
func withoutDuplicates(ctx context.Context, found []Member) []Member {
	return slices.DeleteFunc(slices.Clone(found), func(m Member) bool {
		i := slices.IndexFunc(found, func(other Member) bool { return other.Name == m.Name && other.ID != m.ID })
		if i < 0 {
			return false
		}
		duplicate := found[i]
		if m.ID < duplicate.ID {
			problem.Warn(ctx, problem.New("Two VMs are marked as "+m.Name,
				"They are %d on %s and %d on %s. Stop and destroy the one that is not the node's vm_id.", m.ID, m.Host, duplicate.ID, duplicate.Host))
		}
		return duplicate.Running && !m.Running
	})
}

// ReadMember fills in a member from its VM, with a power state read no earlier than moment. It clears the mark of
// one whose VM is gone.
func (s *Service) ReadMember(ctx context.Context, member *Member, moment time.Time) error {
	m, err := vm.Find(ctx, s.inventory, vm.Identity{ID: member.ID})
	switch {
	case errors.Is(err, vm.ErrGone):
		member.Mark = mark.Node{}
		return nil
	case err == nil && m.Mark != nil:
		member.Mark = *m.Mark
	case err != nil && !errors.Is(err, inventory.ErrUnreachable):
		return err
	}
	member.Name, member.Role = member.Mark.Name, member.Mark.Role
	if m == nil {
		return nil
	}
	host := m.At.Host
	power, err := s.inventory.HostPower(ctx, host, moment)
	m.PinUUID()
	member.Machine, member.Host, member.UUID, member.Running = m, host, m.Identity.UUID, power[member.ID].Running
	member.Pending = state.PendingChanges(m.Config, member.ID, false)
	v4, v6 := new(state.Node).AddressSources(m)
	member.IPv4, member.IPv6 = addressing.Static(v4.Address), addressing.Static(v6.Address)
	return err
}

// Access is what an operation needs to reach a node's Kubernetes cluster.
type Access struct {
	// Cluster has no client if no Kubernetes access is configured, or if KubernetesErr says why it is unusable.
	Cluster       rollout.Cluster
	KubernetesErr error
	// Timeout is the whole operation's.
	Timeout time.Duration
}

// KnownNodes returns a cluster's Nodes as first listed in this run, or none without Kubernetes access.
func (s *Service) KnownNodes(ctx context.Context, access Access) []corev1.Node {
	if access.Cluster.Client == nil {
		return nil
	}
	return s.kubernetesNodes(ctx, access.Cluster.Client)
}

// NodeListTimeout is how long a run waits for a cluster to list its Nodes.
const NodeListTimeout = 10 * time.Second

// kubernetesNodes lists a cluster's Nodes once in a run. It returns none if the cluster does not answer, since a
// plan must work without it.
func (s *Service) kubernetesNodes(ctx context.Context, client *kube.Client) []corev1.Node {
	nodes, _ := s.nodeLists.Get(ctx, client, func() ([]corev1.Node, error) {
		short, cancel := context.WithTimeout(ctx, NodeListTimeout)
		defer cancel()
		list, err := client.CoreV1().Nodes().List(short, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			tflog.Debug(ctx, "Doing without the list of Nodes", map[string]any{"reason": err.Error()})
			return nil, nil
		}
		return list.Items, nil
	})
	return nodes
}

var zoneLabels = []string{corev1.LabelTopologyZone, "topology.proxmox.sinextra.dev/zone"}

// WarnOfStaleZone reports a Node whose zone is a host that its VM has left. A zone that is no
// host's name, such as a rack's or an HA group's, is somebody's choice.
func (s *Service) WarnOfStaleZone(ctx context.Context, n *state.Node, region string, client *kube.Client) {
	listing, err := s.inventory.Listing(ctx)
	if client == nil || err != nil {
		return
	}
	nodes, ours := s.kubernetesNodes(ctx, client), n.InKubernetes(region)
	i := slices.IndexFunc(nodes, func(found corev1.Node) bool { return ours.Is(&found) })
	if i < 0 {
		return
	}
	var stale string
	var fixes []string
	for _, label := range zoneLabels {
		if zone, isHost := listing.Host(nodes[i].Labels[label]); isHost && zone.Name != n.Host {
			stale, fixes = zone.Name, append(fixes, label+"="+n.Host)
		}
	}
	if stale != "" {
		problem.Warn(ctx, problem.At("host", "The zone of Node "+nodes[i].Name+" is no longer its host",
			"Its label says %s, and VM %d is on %s. Pods are spread, and volumes on local storage placed, by the label. Migrate the VM back, or run:\n\n"+
				"  kubectl label node %s --overwrite %s", stale, n.ID, n.Host, nodes[i].Name, strings.Join(fixes, " ")))
	}
}
