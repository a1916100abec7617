package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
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

// Members is MembersOf for a caller that knows only the cluster's name.
func (s *Service) Members(ctx context.Context, cluster string) ([]Member, []proxmox.Guest, error) {
	return s.MembersOf(ctx, ClusterRef{Name: cluster})
}

// MembersOf returns the VMs that carry a cluster's mark, and the guests that cannot be read because
// their host is down.
func (s *Service) MembersOf(ctx context.Context, cluster ClusterRef) (members []Member, unread []proxmox.Guest, err error) {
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
		case cluster.counts(r.mark) && listed:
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
	return withoutTwins(ctx, slices.DeleteFunc(members, func(m Member) bool { return !cluster.counts(&m.mark) })), unread, err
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
	m.pinUUID()
	member.machine, member.Host, member.UUID, member.Running = m, host, m.identity.UUID, power[member.ID].Running
	member.Pending = pendingChanges(m.config, member.ID, false)
	v4, v6 := new(Node).sources(m)
	member.IPv4, member.IPv6 = addressing.Static(v4.address), addressing.Static(v6.address)
	return err
}
