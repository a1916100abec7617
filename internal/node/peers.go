package node

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
)

// cluster completes a resource's way to its cluster with the view from Proxmox.
func (s *Service) cluster(spec Spec, reach Reach) rollout.Cluster {
	c := reach.Cluster
	c.VMs = func(ctx context.Context) ([]health.Peer, error) {
		members, unread, err := s.MembersOf(ctx, spec.clusterRef())
		var peers []health.Peer
		for _, member := range members {
			// A worker that is meant to be off is not down, nor is a control plane that has yet to get its turn.
			if (!member.mark.Stopped || member.Role == ControlPlane) && !member.unseeded() {
				peers = append(peers, s.peer(member, c))
			}
		}
		for _, guest := range unread {
			// Kubernetes can tell whose it is. Otherwise a control plane takes no chance, and a worker goes by the name.
			family, _, _ := strings.Cut(spec.Name, "-")
			akin := guest.Name == "" || strings.HasPrefix(guest.Name, family) || strings.HasPrefix(guest.Name, spec.Cluster)
			if c.Client == nil {
				guest.Name = cmp.Or(guest.Name, fmt.Sprint("VM ", guest.ID))
			}
			if c.Client != nil || spec.Role == ControlPlane || akin {
				peers = append(peers, health.Peer{Identity: kubenode.Identity{Name: guest.Name}, HostDown: true, ControlPlane: true, WhyDown: "its host " + guest.Host + " is down"})
			}
		}
		return peers, err
	}
	return c
}

func (s *Service) peer(member Member, c rollout.Cluster) health.Peer {
	m := member.machine
	p := health.Peer{
		Identity:     kubenode.Identity{Name: cmp.Or(member.mark.NodeName, member.Name), UUID: member.UUID, Addresses: nonEmpty(member.IPv4, member.IPv6)},
		ControlPlane: member.Role == ControlPlane, Off: m != nil && !member.Running, WantedOff: member.mark.Stopped,
	}
	switch {
	case m == nil:
		p.WhyDown = "its VM on " + member.Host + " cannot be reached"
		return p
	case m.roll().Kind != "":
		p.WhyDown, p.BackBy = "its "+string(m.roll().Kind)+" has not finished", m.roll().until()
		p.ResumeRoll = func(ctx context.Context) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, maxRollWait)
			defer cancel()
			why, err := s.advanceRoll(ctx, m, c, rollout.Roll{Node: c.ResolveName(ctx, p.Identity), ControlPlane: p.ControlPlane}, m.watchBootstrap(""))
			return why == "" && err == nil, err
		}
	case !member.Running:
		p.WhyDown = fmt.Sprintf("its VM %d is stopped", member.ID)
	}
	if m.config.Current.AgentEnabled() {
		p.AgentAnswers = m.agentAnswers
	}
	return p
}

func (m *Machine) agentAnswers(ctx context.Context) bool {
	_, err := m.service.api.GuestInterfaces(ctx, m.at)
	return err == nil
}
