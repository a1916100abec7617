// Package etcdmember finds a control plane's etcd member (find.go) and takes it out of etcd (leave.go).
// Package quorum decides whether that is safe.
//
// There are three ways to know the members. A distribution that manages etcd itself notes them on the
// Nodes. With etcd's credentials, etcd is asked. Otherwise every control plane is guessed to be a member,
// and none can be removed.
package etcdmember

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

// Membership is a control plane's place in etcd, and the way to change it. The zero value has no member to remove.
type Membership struct {
	quorum.Membership
	// OtherControlPlanes need not be members.
	OtherControlPlanes []health.Peer
	// HasNode is true if the control plane has registered its Node.
	HasNode bool

	// At most one of these is set.
	client     *etcd.Client
	controller *distro.NodeController
}

// Finder looks up one control plane.
type Finder struct {
	Node *kubenode.Handle
	VMs  health.VMs
	Etcd etcd.Access
}

// Find returns what is known even with an error, which may be etcd.ErrUnreachable or quorum.ErrUnsafe.
func (f Finder) Find(ctx context.Context) (Membership, error) {
	m := Membership{Membership: quorum.Membership{Node: f.Node.Name, Guessed: true}}
	peers, err := health.Gather(ctx, f.Node, f.VMs)
	if err != nil {
		return m, err
	}
	self := health.Peer{Identity: f.Node.Identity, ControlPlane: true, WhyDown: "its VM is gone"}
	if i := slices.IndexFunc(peers, health.Named(f.Node.Name)); i >= 0 {
		self = peers[i]
	}
	self.Addresses = slices.Concat(f.Node.Addresses, self.Addresses)
	m.OtherControlPlanes, m.HasNode = health.OtherControlPlanes(peers, f.Node.Name), self.IsMachine(f.Node.Identity)
	controlPlanes := append(slices.Clone(m.OtherControlPlanes), self)

	switch controller := controllerOf(controlPlanes); {
	case f.Etcd.External:
	case controller != nil:
		m.controller, m.Guessed = controller, false
		m.inferMembers(controlPlanes, func(p health.Peer) bool { return controller.IsEtcdMember(p.Node) })
	case f.Etcd.Usable():
		err = m.askEtcd(ctx, f.Etcd, controlPlanes)
	default:
		m.inferMembers(controlPlanes, func(health.Peer) bool { return true })
	}
	return m, err
}

// controllerOf returns nil unless the control planes' distribution manages etcd's members itself.
func controllerOf(controlPlanes []health.Peer) *distro.NodeController {
	for _, p := range controlPlanes {
		if controller := all.ControllerOf(p.Node); controller != nil {
			return controller
		}
	}
	return nil
}

// inferMembers takes the health of the control planes for that of their members. The last one is the node itself.
func (m *Membership) inferMembers(controlPlanes []health.Peer, isMember func(health.Peer) bool) {
	for i, p := range controlPlanes {
		if !isMember(p) {
			continue
		}
		// A member that runs is healthy even while its roll is unfinished or its Node lacks a CNI.
		runs := !p.Off && p.Node != nil && kubenode.IsUp(p.Node)
		healthy := p.WhyDown == "" || runs && (p.ResumeRoll != nil || p.WhyDown == health.NotReady)
		m.Members = append(m.Members, etcd.Member{ID: uint64(i), Name: p.Name, Healthy: healthy})
		if i == len(controlPlanes)-1 {
			m.Self = &m.Members[len(m.Members)-1]
		}
	}
}

// askEtcd dials the control planes, of which the last is the node itself.
func (m *Membership) askEtcd(ctx context.Context, access etcd.Access, controlPlanes []health.Peer) (err error) {
	var addresses []string
	for _, p := range controlPlanes {
		if len(p.Addresses) > 0 {
			addresses = append(addresses, p.Addresses[0])
		}
	}
	if m.client, err = etcd.New(access, addresses); err != nil {
		return err
	}
	m.Guessed = false
	if m.Members, err = m.client.Members(ctx); err != nil {
		return err
	}
	self := controlPlanes[len(controlPlanes)-1]
	if member, found := m.Members.Find(self.Name, self.Addresses); found {
		m.Self = &member
		return nil
	}
	// It has left already, unless a member that is nobody else's might be it under another name.
	unclaimed := m.Members
	for _, p := range m.OtherControlPlanes {
		if other, found := m.Members.Find(p.Name, p.Addresses); found {
			unclaimed = unclaimed.Without(other.ID)
		}
	}
	if len(unclaimed) > 0 && len(m.Members) > len(m.OtherControlPlanes) {
		return quorum.Unsafe("etcd", "Cannot find the etcd member of "+self.Name,
			"No member has its name or address, and these are no other control plane's: %s. If one is stale or is this node's, remove it with "+
				"`etcdctl member remove ID`. If etcd runs elsewhere, apply etcd = { external = true }.", unclaimed)
	}
	return nil
}

// WhyNotJoined is empty once the control plane is a healthy voter, and where there is no way to know.
func (f Finder) WhyNotJoined(ctx context.Context) (string, error) {
	m, err := f.Find(ctx)
	votes := m.Self != nil && m.Self.Healthy && !m.Self.Learner
	switch {
	case errors.Is(err, quorum.ErrUnsafe), err == nil && m.client != nil && !votes:
		return "it was not a healthy etcd member", nil
	case err == nil && m.controller != nil && m.Self == nil && len(m.Members) > 0:
		return "it was not an etcd member", nil
	}
	return "", err
}

// MarkNonVoters counts each control plane as down that is not a healthy voter: a new one's Node can be
// Ready well before it has joined. If etcd cannot be asked, the quorum check that follows says so.
func (f Finder) MarkNonVoters(ctx context.Context, peers []health.Peer) {
	m, err := f.Find(ctx)
	if failed := err != nil && !errors.Is(err, quorum.ErrUnsafe); failed || m.Guessed || len(m.Members) == 0 {
		return
	}
	for i, p := range peers {
		if !p.ControlPlane || p.WhyDown != "" {
			continue
		}
		if member, found := m.Members.Voters().Find(p.Name, p.Addresses); !found || !member.Healthy {
			peers[i].WhyDown = "it is not a healthy etcd member"
		}
	}
}
