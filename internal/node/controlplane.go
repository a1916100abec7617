package node

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// completeControlPlane finishes a control plane's clone beside the others, and seeds and starts it alone.
func (c *creation) completeControlPlane(ctx context.Context, n *state.Node, access members.Access) (err error) {
	s, m := c.service, c.machine
	if err := c.beforeBoot(ctx, c.machine.Unprotect, c.move, c.growBootDisk); err != nil {
		return err
	}
	e := join.Request{Service: s.Joins, Spec: c.spec, Cluster: s.ClusterView(c.spec, access), ID: m.At.ID}
	if c.booted || c.role == mark.Initialises {
		e.Seeded = c.role
	}
	e.Running = c.booted
	as, err := e.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() { s.Joins.Order(c.spec.Cluster).Release(c.spec.Name, as, err) }()
	if c.role == mark.Initialises { // Another call may have started it meanwhile.
		if c.booted, err = m.Running(ctx); err != nil {
			return err
		}
	}
	if c.role = as; !c.booted {
		if err := inOrder(ctx, m.Reload, c.configure); err != nil {
			return err
		}
	}
	if !c.spec.Started && !c.booted && as == mark.Initialises {
		later, machine := *c, *m // This call goes on using its own.
		later.machine = &machine
		e.Order().Standby = &join.Standby{ID: m.At.ID, Reseed: later.reseedAsJoiner}
	}
	if c.spec.Started {
		if err := m.StartNew(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
		}
		if err := s.awaitJoined(ctx, m, n, access); err != nil {
			return err
		}
		c.role = ""
		if err := s.awaitBoot(ctx, m, n, access); err != nil {
			return err
		}
	}
	return c.finish(ctx)
}

// startControlPlane is the first start of a control plane that was created stopped, and has its seed.
func (u update) startControlPlane(ctx context.Context) (err error) {
	s, m, n := u.service, u.machine, u.node
	if m.Mark.BootstrapRole == mark.NotSeeded {
		return problem.At("started", n.Spec.Name+" never got its cloud-init data", "Its create failed before its turn came. Apply with -replace for it.")
	}
	e := join.Request{Service: s.Joins, Spec: n.Spec, Cluster: s.ClusterView(n.Spec, u.access), ID: m.At.ID, Seeded: m.Mark.BootstrapRole}
	as, err := e.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() { s.Joins.Order(n.Spec.Cluster).Release(n.Spec.Name, as, err) }()
	if err := m.Start(ctx); err != nil {
		return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
	}
	if err := s.awaitJoined(ctx, m, n, u.access); err != nil {
		return err
	}
	if err := m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole = "" }); err != nil {
		return err
	}
	return s.awaitBoot(ctx, m, n, u.access)
}

// awaitJoined waits until a control plane is in its cluster and its bootstrap has ended.
func (s *Service) awaitJoined(ctx context.Context, m *vm.Machine, n *state.Node, access members.Access) error {
	if err := m.Reload(ctx); err != nil {
		return err
	}
	watch := s.watcher.Watch(m, n.Spec.CloudInit.UserData.Text)
	err := watch.During(ctx, func(ctx context.Context) error {
		if err := s.awaitMember(ctx, m, n, access); err != nil {
			return err
		}
		return watch.AwaitEnd(ctx)
	})
	if err != nil {
		return err
	}
	return m.Reload(ctx)
}

// awaitMember has only the guest agent to go by where there is no Kubernetes access.
func (s *Service) awaitMember(ctx context.Context, m *vm.Machine, n *state.Node, access members.Access) error {
	if access.Cluster.Client == nil {
		problem.Warn(ctx, problem.At("kubernetes", "Nothing shows that "+n.Spec.Name+" has joined",
			"It has no Kubernetes access, so the next control plane starts as soon as this guest is up, and their joins may overlap. Set kubernetes on them."))
		short, cancel := context.WithTimeout(ctx, min(boot.AddressWait, access.Timeout/2))
		defer cancel()
		_ = (&boot.AgentWait{Machine: m, Node: n}).Poll(short, false) // wait_for is what insists on an agent.
		return context.Cause(ctx)
	}
	region, err := s.connections.Region(ctx)
	if err != nil {
		return err
	}
	subject := n.InKubernetes(region)
	subject.UUID = m.Config.Current.UUID()
	return s.ClusterView(n.Spec, access).WaitJoined(ctx, subject)
}

// reseedAsJoiner gives a control plane that this run created stopped the seed of a joiner.
func (c *creation) reseedAsJoiner(ctx context.Context) error {
	c.role = mark.Joins
	return inOrder(ctx, c.machine.Reload, c.machine.Unprotect, c.configure, c.finish)
}
