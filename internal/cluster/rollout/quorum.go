package rollout

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/distro"
)

var errUnsafe = quorum.ErrUnsafe

// seat is a control plane's place in etcd.
type seat struct {
	node    string
	members etcd.Members
	// self is nil when the node is no member.
	self *etcd.Member
	// api or controller is the way to change the membership. With neither, members is a guess
	// from the control planes.
	api        *etcd.Client
	controller *distro.NodeController
	registered bool
	// others are the control planes beside this one.
	others []Peer
}

func (s seat) membership() quorum.Membership {
	return quorum.Membership{Node: s.node, Members: s.members, Self: s.self, Guessed: s.guessed()}
}

func (s seat) last() bool { return s.membership().Last() }

func (s seat) guessed() bool { return s.api == nil && s.controller == nil }

// findSeat returns what is known even with an error, which may be that etcd is unreachable.
func (m *member) findSeat(ctx context.Context) (seat, error) {
	peers, err := m.peers(ctx)
	if err != nil {
		return seat{}, err
	}
	me := Peer{Identity: m.node, ControlPlane: true, WhyDown: "its VM is gone"}
	if i := slices.IndexFunc(peers, named(m.node.Name)); i >= 0 {
		me = peers[i]
	}
	me.Addresses = append(slices.Clone(m.node.Addresses), me.Addresses...)
	s := seat{node: m.node.Name, others: m.otherControlPlanes(peers), registered: me.found != nil && m.node.Is(me.found)}
	switch controller := controllerOf(append(s.others, me)); {
	case m.cluster.Etcd.External:
	case controller != nil:
		s.controller = controller
		s.list(append(s.others, me), func(p Peer) bool { return controller.IsEtcdMember(p.found) })
	case m.cluster.Etcd.Usable():
		return s, s.ask(ctx, m, me)
	default:
		s.list(append(s.others, me), func(Peer) bool { return true })
	}
	return s, nil
}

// list takes the health of control planes for that of their members. The last peer is the node itself.
func (s *seat) list(peers []Peer, isMember func(Peer) bool) {
	for i, p := range peers {
		if !isMember(p) {
			continue
		}
		// Neither an unfinished roll nor a missing CNI makes a member that runs any less of one.
		runs := !p.Off && p.found != nil && kubenode.IsUp(p.found)
		healthy := p.WhyDown == "" || runs && (p.ResumeRoll != nil || p.WhyDown == notReady)
		s.members = append(s.members, etcd.Member{ID: uint64(i), Name: p.Name, Healthy: healthy})
		if i == len(peers)-1 {
			s.self = &s.members[len(s.members)-1]
		}
	}
}

func (s *seat) ask(ctx context.Context, m *member, me Peer) (err error) {
	var addresses []string
	for _, p := range append(s.others, me) {
		if len(p.Addresses) > 0 {
			addresses = append(addresses, p.Addresses[0])
		}
	}
	if s.api, err = etcd.New(m.cluster.Etcd, addresses); err != nil {
		return err
	}
	if s.members, err = s.api.Members(ctx); err != nil {
		return err
	}
	if self, found := s.members.Find(me.Name, me.Addresses); found {
		s.self = &self
		return nil
	}
	// It has left already, unless a member that is nobody else's might be it under another name.
	unclaimed := s.members
	for _, p := range s.others {
		if other, found := s.members.Find(p.Name, p.Addresses); found {
			unclaimed = unclaimed.Without(other.ID)
		}
	}
	if len(unclaimed) > 0 && len(s.members) > len(s.others) {
		return quorum.Unsafe("etcd", "Cannot find the etcd member of "+me.Name,
			"No member has its name or address, and these are no other control plane's: %s. If one is stale or is this node's, remove it with "+
				"`etcdctl member remove ID`. If etcd runs elsewhere, apply etcd = { external = true }.", unclaimed)
	}
	return nil
}

// leaveEtcd takes the member out while its VM still runs.
func (m *member) leaveEtcd(ctx context.Context, s seat) error {
	if s.self == nil || s.last() || s.guessed() {
		return nil
	}
	m.log(ctx, "Leaving etcd")
	if s.controller != nil {
		return m.leaveEtcdByAnnotation(ctx, s.controller)
	}
	err := s.api.Remove(ctx, s.self.ID, func(now etcd.Members) error { return quorum.CheckRemove(now, *s.self) })
	if _, explained := errors.AsType[*problem.Problem](err); err != nil && !explained && ctx.Err() == nil {
		return problem.New(m.node.Name+" could not leave etcd", "%w. Its VM keeps running. Check the other members and run again.", err)
	}
	return err
}

// judgeMembership counts a control plane as down until it is a healthy voter: a new one's Node can
// be Ready well before it has joined. An etcd that cannot be asked is left to the check that follows.
func (m *member) judgeMembership(ctx context.Context, peers []Peer) {
	s, err := m.findSeat(ctx)
	if err != nil && !errors.Is(err, errUnsafe) || s.guessed() || len(s.members) == 0 {
		return
	}
	for i, p := range peers {
		if member, found := s.members.Voters().Find(p.Name, p.Addresses); p.ControlPlane && p.WhyDown == "" && (!found || !member.Healthy) {
			peers[i].WhyDown = "it is not a healthy etcd member"
		}
	}
}
