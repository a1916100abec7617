package node

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/skew"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
)

// Connections are the clients and settings that a Service works with.
type Connections struct {
	API    *proxmox.Client
	Region func(context.Context) (string, error)
	SSH    func() (*ssh.Client, error)
	// Cloned is told of each new VM before it boots. It may be nil.
	Cloned func(context.Context, spec.Node)
	// DefaultKubernetes tells that the provider gives every node a way to reach its cluster.
	DefaultKubernetes bool
	// CopiesPerStorage is how many disk copies may write to one storage at a time. Zero means the default.
	CopiesPerStorage int
}

// Service works on the nodes of one Proxmox cluster. One Service serves a whole plan or apply, so that resources
// share what they have read and creates in flight see each other.
type Service struct {
	Inventory *inventory.Inventory
	Members   *members.Service
	Joins     *join.Service
	Skew      *skew.Checker

	connections Connections
	seeds       *seed.Service
	watcher     *boot.Watcher
	copies      *placement.CopyQueues
}

// NewService returns a Service for one run. It makes no request.
func NewService(c Connections) *Service {
	inv, watcher := inventory.New(c.API), new(boot.Watcher)
	nodes := members.New(inv)
	joins := join.New(inv, nodes, watcher)
	return &Service{
		Inventory: inv, Members: nodes, Joins: joins, Skew: skew.New(inv, nodes, joins),
		connections: c, seeds: seed.New(inv, c.Region, c.SSH), watcher: watcher, copies: &placement.CopyQueues{Limit: c.CopiesPerStorage},
	}
}

// ClusterView returns a node's cluster as package rollout needs it: with a way to list the cluster's VMs in Proxmox.
func (s *Service) ClusterView(node spec.Node, access members.Access) rollout.Cluster {
	c := access.Cluster
	c.VMs = func(ctx context.Context) ([]health.Peer, error) {
		found, unreadable, err := s.Members.List(ctx, node.ClusterRef())
		var peers []health.Peer
		for _, member := range found {
			// A worker that is meant to be off is not down, nor is a control plane that has no seed yet.
			if (!member.Mark.Stopped || member.Role == mark.ControlPlane) && !member.NotSeeded() {
				peers = append(peers, s.peer(member, c))
			}
		}
		for _, guest := range unreadable {
			// Its mark cannot be read. Kubernetes can tell whether it is one of the cluster's nodes. Without access to
			// that, a control plane assumes that it is, and a worker guesses from the name.
			family, _, _ := strings.Cut(node.Name, "-")
			similarName := guest.Name == "" || strings.HasPrefix(guest.Name, family) || strings.HasPrefix(guest.Name, node.Cluster)
			if c.Client == nil {
				guest.Name = cmp.Or(guest.Name, fmt.Sprint("VM ", guest.ID))
			}
			if c.Client != nil || node.Role == mark.ControlPlane || similarName {
				peers = append(peers, health.Peer{Identity: kubenode.Identity{Name: guest.Name}, HostDown: true, ControlPlane: true, WhyDown: "its host " + guest.Host + " is down"})
			}
		}
		return peers, err
	}
	return c
}

// peer describes one of the cluster's VMs for the health check. If it is in the middle of a roll, a waiter in the queue can advance that.
func (s *Service) peer(member members.Member, c rollout.Cluster) health.Peer {
	m := member.Machine
	p := health.Peer{
		Identity:     member.WithAddresses(),
		ControlPlane: member.Role == mark.ControlPlane, Off: m != nil && !member.Running, WantedOff: member.Mark.Stopped,
	}
	switch {
	case m == nil:
		p.WhyDown = "its VM on " + member.Host + " cannot be reached"
		return p
	case m.Roll().Kind != "":
		p.WhyDown, p.BackBy = "its "+string(m.Roll().Kind)+" has not finished", m.Roll().WaitEnds()
		p.ResumeRoll = func(ctx context.Context) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, maxRollWait)
			defer cancel()
			why, err := s.advanceRoll(ctx, m, c, rollout.Roll{Node: c.ResolveName(ctx, p.Identity), ControlPlane: p.ControlPlane}, s.watcher.Watch(m, ""))
			return why == "" && err == nil, err
		}
	case !member.Running:
		p.WhyDown = fmt.Sprintf("its VM %d is stopped", member.ID)
	}
	if m.Config.Current.AgentEnabled() {
		p.AgentAnswers = m.AgentAnswers
	}
	return p
}
