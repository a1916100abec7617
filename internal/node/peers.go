package node

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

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

// peer describes one of the cluster's VMs to the gate. If it is in the middle of a roll, the gate can advance that.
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
