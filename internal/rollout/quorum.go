package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/etcd"
	"terraform-provider-pve/internal/problem"
)

// seat is a control plane's place in etcd.
type seat struct {
	members etcd.Members
	// self is nil when the node is no member.
	self *etcd.Member
	// api or distribution is the way to change the membership. With neither, members is a guess
	// from the control planes.
	api          *etcd.Client
	distribution string
	registered   bool
	// others are the control planes beside this one.
	others []Peer
}

func (s seat) last() bool { return s.self != nil && len(s.members.Voters().Without(s.self.ID)) == 0 }

func (s seat) guessed() bool { return s.api == nil && s.distribution == "" }

// findSeat returns what is known even with an error, which may be that etcd is unreachable.
func (m *member) findSeat(ctx context.Context) (seat, error) {
	peers, err := m.peers(ctx)
	if err != nil {
		return seat{}, err
	}
	me := Peer{Node: m.node, ControlPlane: true, Trouble: "its VM is gone"}
	if i := slices.IndexFunc(peers, named(m.node.Name)); i >= 0 {
		me = peers[i]
	}
	me.Addresses = append(slices.Clone(m.node.Addresses), me.Addresses...)
	s := seat{others: m.otherControlPlanes(peers), registered: me.found != nil && m.node.Is(me.found)}
	switch distribution := rancherDistribution(append(s.others, me)); {
	case m.cluster.Etcd.External:
	case distribution != "":
		s.distribution = distribution
		s.list(append(s.others, me), func(p Peer) bool { return rancherMember(p.found, distribution) })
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
		runs := !p.Off && p.found != nil && IsUp(p.found)
		healthy := p.Trouble == "" || runs && (p.Resume != nil || p.Trouble == notReady)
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
		return unsafe("etcd", "The etcd member of "+me.Name+" cannot be told",
			"No member has its name or address, and these are no other control plane's: %s. If one is stale or is this node's, remove it with "+
				"`etcdctl member remove ID`. If etcd runs elsewhere, apply etcd = { external = true }.", unclaimed)
	}
	return nil
}

// checkStop refuses to restart a member that the others cannot do without. A lone one has no others.
func (s seat) checkStop() error {
	if s.self == nil || !s.self.Healthy || s.last() {
		return nil
	}
	if !s.members.Stopping(s.self.ID).Quorate() {
		return unsafe("", "Restarting "+s.self.Name+" would cost etcd its quorum",
			"The members are %s. It was left running. Bring back those that are down, or add a third control plane, and apply again.", s.members)
	}
	return s.checkOthers()
}

func (s seat) checkOthers() error {
	if s.self != nil && s.self.Healthy && len(s.members.Unhealthy()) > 0 {
		return unsafe("", s.self.Name+" cannot go down while an etcd member is",
			"The members are %s. It was left running. Bring back or remove those that are down, and apply again.", s.members)
	}
	return nil
}

// checkLeave refuses a removal that etcd would not survive, or that we have no way to make.
// returns tells that the node is meant to join again.
func (m *member) checkLeave(s seat, returns bool) error {
	switch name := m.node.Name; {
	case s.self == nil:
		return nil
	case s.last() && returns:
		return OnlyMember(name)
	case s.last():
		return nil
	case s.guessed():
		return unsafe("etcd", "No way to take "+name+" out of etcd",
			"Nothing was changed: a member that stays listed counts against the quorum and blocks the next join. With the node in the configuration, "+
				"apply its etcd attribute first: the credentials, or { external = true } if it runs none. Or do it by hand and run again:\n\n%s\n  kubectl delete node %s",
			removeByHand(name), name)
	}
	return survives(s.members, *s.self)
}

func removeByHand(name string) string {
	return fmt.Sprintf("  etcdctl member list            # on another control plane: the ID of %s\n  etcdctl member remove ID", name)
}

func survives(members etcd.Members, self etcd.Member) error {
	if members.Quorate() && members.Without(self.ID).Quorate() {
		return nil
	}
	return unsafe("", "Removing "+self.Name+" would cost etcd its quorum",
		"The members are %s. Nothing was destroyed. Bring back those that are down, or remove them first, and run again.", members)
}

// OnlyMember is the refusal to erase a cluster's one copy of its data.
func OnlyMember(name string) error {
	return problem.At("rollout", name+" is the only etcd member",
		"A new disk or VM for it would erase the cluster. Turn rollout.rebuild and rollout.replace off for it and upgrade it in place, "+
			"or first add two control planes. To start the cluster afresh, destroy the node and apply again.\n\n"+
			"For a new Kubernetes version, follow the upgrade in place in the distributions guide, and then raise kubernetes_version: "+
			"a node whose kubelet reports that version is not rebuilt.")
}

// leaveEtcd takes the member out while its VM still runs.
func (m *member) leaveEtcd(ctx context.Context, s seat) error {
	if s.self == nil || s.last() || s.guessed() {
		return nil
	}
	m.log(ctx, "Leaving etcd")
	if s.distribution != "" {
		return m.leaveRancherEtcd(ctx, s.distribution)
	}
	err := s.api.Remove(ctx, s.self.ID, func(now etcd.Members) error { return survives(now, *s.self) })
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
		if member, found := s.members.Voters().Find(p.Name, p.Addresses); p.ControlPlane && p.Trouble == "" && (!found || !member.Healthy) {
			peers[i].Trouble = "it is not a healthy etcd member"
		}
	}
}
