package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/addressing"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
	"terraform-provider-pve/internal/rollout"
)

// Member is one of a cluster's node VMs, as Proxmox has it now.
type Member struct {
	Name       string
	ID         int
	Host, UUID string
	Role       Role
	Running    bool
	// IPv4 and IPv6 are empty unless static.
	IPv4, IPv6 string
	Pending    []string

	mark mark
	// machine is nil if the VM could not be read again.
	machine *Machine
}

// Members returns the VMs that carry a cluster's mark, and the guests that cannot be read because
// their host is down.
func (s *Service) Members(ctx context.Context, cluster string) (members []Member, unread []proxmox.Guest, err error) {
	now := time.Now()
	listing, err := s.listingSince(ctx, now)
	if err != nil {
		return nil, nil, err
	}
	residents, err := s.census(ctx, listing)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range s.ledger.over(residents) {
		switch guest, listed := listing.Guests[r.id]; {
		case r.mark != nil && r.mark.Cluster == cluster && listed:
			members = append(members, Member{ID: r.id, Host: guest.Host, mark: *r.mark})
		case r.mark == nil && listed && r.hostDown:
			unread = append(unread, guest)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range members {
		group.Go(func() error { return s.readMember(ctx, &members[i], now) })
	}
	err = group.Wait()
	return withoutTwins(ctx, slices.DeleteFunc(members, func(m Member) bool { return m.mark.Cluster != cluster })), unread, err
}

// withoutTwins warns of two VMs with one node's mark, as when a host that was given up returns,
// and drops one that is stopped while the other runs.
func withoutTwins(ctx context.Context, members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool {
		i := slices.IndexFunc(members, func(other Member) bool { return other.Name == m.Name && other.ID != m.ID })
		if i < 0 {
			return false
		}
		twin := members[i]
		if m.ID < twin.ID {
			problem.Warn(ctx, problem.New("Two VMs are marked as "+m.Name,
				"They are %d on %s and %d on %s. Stop and destroy the one that is not the node's vm_id.", m.ID, m.Host, twin.ID, twin.Host))
		}
		return twin.Running && !m.Running
	})
}

func (s *Service) readMember(ctx context.Context, member *Member, moment time.Time) error {
	m, err := s.find(ctx, Identity{ID: member.ID})
	switch {
	case errors.Is(err, ErrGone):
		member.mark = mark{}
		return nil
	case err == nil && m.mark != nil:
		member.mark = *m.mark
	case err != nil && !errors.Is(err, ErrOutOfReach):
		return err
	}
	member.Name, member.Role = member.mark.Name, member.mark.Role
	if m == nil {
		return nil
	}
	host := m.at.Host
	power, err := s.hostPower.since(ctx, host, moment, func() (map[int]proxmox.Power, error) { return s.api.HostPower(ctx, host) })
	m.identity.UUID = m.config.Current.UUID()
	member.machine, member.Host, member.UUID, member.Running = m, host, m.identity.UUID, power[member.ID].Running
	member.Pending = pendingChanges(m.config, member.ID, false)
	v4, v6 := new(Node).sources(m)
	member.IPv4, member.IPv6 = addressing.Static(v4.address), addressing.Static(v6.address)
	return err
}

// cluster completes a resource's way to its cluster with the view from Proxmox.
func (s *Service) cluster(spec Spec, reach Reach) rollout.Cluster {
	c := reach.Cluster
	c.VMs = func(ctx context.Context) ([]rollout.Peer, error) {
		members, unread, err := s.Members(ctx, spec.Cluster)
		var peers []rollout.Peer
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
				peers = append(peers, rollout.Peer{Node: rollout.Node{Name: guest.Name}, Unread: true, ControlPlane: true, Trouble: "its host " + guest.Host + " is down"})
			}
		}
		return peers, err
	}
	return c
}

func (s *Service) peer(member Member, c rollout.Cluster) rollout.Peer {
	m := member.machine
	p := rollout.Peer{
		Node:         rollout.Node{Name: cmp.Or(member.mark.NodeName, member.Name), UUID: member.UUID, Addresses: nonEmpty(member.IPv4, member.IPv6)},
		ControlPlane: member.Role == ControlPlane, Off: m != nil && !member.Running,
	}
	switch {
	case m == nil:
		p.Trouble = "its VM on " + member.Host + " cannot be reached"
		return p
	case m.roll().Kind != "":
		p.Trouble, p.Until = "its "+string(m.roll().Kind)+" has not finished", m.roll().until()
		p.Resume = func(ctx context.Context) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, maxRollWait)
			defer cancel()
			why, err := s.advanceRoll(ctx, m, c, rollout.Roll{Node: c.Resolve(ctx, p.Node), ControlPlane: p.ControlPlane})
			return why == "" && err == nil, err
		}
	case !member.Running:
		p.Trouble = fmt.Sprintf("its VM %d is stopped", member.ID)
	}
	if m.config.Current.AgentEnabled() {
		p.Answers = m.agentAnswers
	}
	return p
}

func (m *Machine) agentAnswers(ctx context.Context) bool {
	_, err := m.service.api.GuestInterfaces(ctx, m.at)
	return err == nil
}

// remarkAll is for marks that may stay as they are, with a warning.
func (s *Service) remarkAll(ctx context.Context, cluster string, residents []resident, change func(*mark)) {
	_ = s.remarkEach(ctx, cluster, residents, change)
}

// remarkEach changes the marks of a cluster's VMs. One that cannot be written now must not stop
// the rest. It warns of each, and returns the first failure on a host that is up.
func (s *Service) remarkEach(ctx context.Context, cluster string, residents []resident, change func(*mark)) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, r := range residents {
		if r.mark == nil || r.mark.Cluster != cluster {
			continue
		}
		changed := *r.mark
		if change(&changed); changed == *r.mark {
			continue
		}
		group.Go(func() error {
			brief, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			m, err := s.find(brief, Identity{ID: r.id, Claim: r.mark.Claim})
			if err == nil {
				// Nothing comes back to a teardown's mark, so a refusal gets a second try.
				if err = m.remark(brief, change); err != nil && m.reload(brief) == nil {
					err = m.remark(brief, change)
				}
			}
			if ignoreGone(err) != nil {
				problem.Warn(ctx, problem.New("The mark of "+r.mark.Name+" could not be changed", "It does not tell whether its cluster is being torn down: %w", err))
			}
			if errors.Is(err, ErrOutOfReach) {
				return nil
			}
			return ignoreGone(err)
		})
	}
	return group.Wait()
}

func (s *Service) currentResidents(ctx context.Context) ([]resident, error) {
	listing, err := s.listingSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	return s.census(ctx, listing)
}

// SetTeardown notes on a cluster's VMs that it is going, or no longer is, and returns their Nodes'
// names. Proxmox keeps the note when the API server is gone and the run has been interrupted.
func (s *Service) SetTeardown(ctx context.Context, cluster string, on bool) ([]string, error) {
	residents, err := s.currentResidents(ctx)
	// A mark that stayed would let a node of a living cluster go without regard to budgets.
	if failure := s.remarkEach(ctx, cluster, residents, func(m *mark) { m.Teardown = on }); err == nil && !on {
		err = failure
	}
	var names []string
	for _, r := range residents {
		if r.mark != nil && r.mark.Cluster == cluster {
			names = append(names, cmp.Or(r.mark.NodeName, r.mark.Name))
		}
	}
	return names, err
}

// noteHeadless leaves proof, for the nodes that outlive them, that the control planes were ours.
func (s *Service) noteHeadless(ctx context.Context, cluster string) {
	if residents, err := s.currentResidents(ctx); err == nil {
		s.remarkAll(ctx, cluster, residents, func(m *mark) { m.Headless = true })
	}
}
