// Package etcdmember finds a control plane's etcd member and takes it out of etcd.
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
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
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

const maxControllerWait = 5 * time.Minute

// DialsEtcd reports whether the members come from etcd itself, so that leaving needs no API server.
func (m Membership) DialsEtcd() bool { return m.client != nil }

// MoveLeader hands etcd's leadership to another member, if this one has it and etcd can be dialled.
func (m Membership) MoveLeader(ctx context.Context) error {
	if m.client == nil || m.Self == nil {
		return nil
	}
	return m.client.MoveLeaderOff(ctx, m.Members, *m.Self)
}

// Leave takes the member out while its VM still runs. It does nothing for the last member, or where there
// is no way to: the caller has checked that. timeout limits the wait for a distribution's controller.
func (m Membership) Leave(ctx context.Context, node *kubenode.Handle, timeout time.Duration) error {
	if m.Self == nil || m.Last() || m.Guessed || m.controller != nil && node.Client == nil {
		return nil
	}
	node.Log(ctx, "Leaving etcd")
	if m.controller != nil {
		return m.leaveByAnnotation(ctx, node, min(maxControllerWait, timeout))
	}
	err := m.client.Remove(ctx, m.Self.ID, func(now etcd.Members) error { return quorum.CheckRemove(now, *m.Self) })
	if _, explained := errors.AsType[*problem.Problem](err); err != nil && !explained && ctx.Err() == nil {
		return problem.New(node.Name+" could not leave etcd", "%w. Its VM keeps running. Check the other members and run again.", err)
	}
	return err
}

// leaveByAnnotation asks the distribution's own controller, and waits for its confirmation.
func (m Membership) leaveByAnnotation(ctx context.Context, node *kubenode.Handle, timeout time.Duration) error {
	request := m.controller.RemoveAnnotation
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := wait.Until(limited, func(ctx context.Context) (left bool, err error) {
		left = true
		err = node.With(ctx, "annotate", func(ctx context.Context, found *corev1.Node) error {
			// The controller resets the request when it finds the confirmation of an earlier member.
			if left = !m.controller.IsEtcdMember(found); left || found.Annotations[request] == "true" {
				return nil
			}
			return kubenode.Annotate(ctx, node.Client, found.Name, request, `"true"`)
		})
		return left, err
	})
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return problem.New(node.Name+" could not leave etcd",
			"Its Node has %s=true, and %s has not confirmed. Its VM keeps running. Look at the servers' logs and run again.", request, m.controller.Title)
	}
	return err
}
