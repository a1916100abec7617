package node

import (
	"cmp"
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/readiness"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// completeInOrder is complete for a control plane with the bootstrap attribute. It prepares the clone in parallel
// with the others, but seeds and starts it under this run's start lock, since the seed says whether it initialises the cluster or joins it.
func (c *creation) completeInOrder(ctx context.Context, n *state.Node, access members.Access) (err error) {
	s, m := c.service, c.machine
	if err := c.beforeBoot(ctx, c.machine.Unprotect, c.move, c.growBootDisk); err != nil {
		return err
	}
	request := join.Request{Service: s.Joins, Spec: c.spec, Cluster: s.ClusterView(c.spec, access), ID: m.At.ID, Running: c.booted}
	if c.booted || c.bootstrapRole == mark.Initialises {
		request.Seeded = c.bootstrapRole
	}
	role, err := request.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() { request.Release(err) }()
	if c.bootstrapRole == mark.Initialises { // Another call may have started it meanwhile.
		if c.booted, err = m.Running(ctx); err != nil {
			return err
		}
	}
	c.bootstrapRole = role
	if !c.booted {
		if err := inOrder(ctx, m.Reload, c.configure); err != nil {
			return err
		}
	}
	if !c.spec.Started && !c.booted && role == mark.Initialises {
		later, machine := *c, *m // Copies, since another call may reseed while this one still runs.
		later.machine = &machine
		request.StandBy(later.reseedAsJoiner)
	}
	if c.spec.Started {
		if err := m.StartNew(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
		}
		if err := s.awaitJoined(ctx, m, n, access); err != nil {
			return err
		}
		c.bootstrapRole = mark.Settled
		if err := s.awaitBoot(ctx, m, n, access); err != nil {
			return err
		}
	}
	return c.finish(ctx)
}

// reseedAsJoiner gives a control plane that this run created stopped the seed of a joiner.
func (c *creation) reseedAsJoiner(ctx context.Context) error {
	c.bootstrapRole = mark.Joins
	return inOrder(ctx, c.machine.Reload, c.machine.Unprotect, c.configure, c.finish)
}

// startControlPlane is the first start of a control plane that was created stopped, and has its seed.
func (u update) startControlPlane(ctx context.Context) (err error) {
	s, m, n := u.service, u.machine, u.node
	if m.Mark.BootstrapRole == mark.NotSeeded {
		return problem.At("started", n.Spec.Name+" never got its cloud-init data", "Its create failed while it waited for the other control planes. Apply with -replace for it.")
	}
	request := join.Request{Service: s.Joins, Spec: n.Spec, Cluster: s.ClusterView(n.Spec, u.access), ID: m.At.ID, Seeded: m.Mark.BootstrapRole}
	if _, err := request.Acquire(ctx); err != nil {
		return err
	}
	defer func() { request.Release(err) }()
	if err := m.Start(ctx); err != nil {
		return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
	}
	if err := s.awaitJoined(ctx, m, n, u.access); err != nil {
		return err
	}
	if err := m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole = mark.Settled }); err != nil {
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

// awaitMember waits until a control plane is in its cluster. Without Kubernetes access it can only wait for the
// guest agent.
func (s *Service) awaitMember(ctx context.Context, m *vm.Machine, n *state.Node, access members.Access) error {
	if access.Cluster.Client == nil {
		problem.Warn(ctx, problem.At("kubernetes", "Nothing shows that "+n.Spec.Name+" has joined",
			"It has no Kubernetes access, so the next control plane starts as soon as this guest is up, and their joins may overlap. Set kubernetes on them."))
		short, cancel := context.WithTimeout(ctx, min(boot.AddressWait, access.Timeout/2))
		defer cancel()
		_ = (&boot.AgentWait{Machine: m, Node: n}).Poll(short, false) // Only wait_for makes a silent agent an error.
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

// awaitBoot waits for what wait_for names, learns the node's addresses, and takes snippet secrets
// off the host once the guest is known to have read them.
func (s *Service) awaitBoot(ctx context.Context, m *vm.Machine, n *state.Node, access members.Access) error {
	n.Identity = m.Identity
	w := boot.AgentWait{Machine: m, Node: n}
	secrets := n.Record.HasSecretSnippets()
	watch := s.watcher.Watch(m, n.Spec.CloudInit.UserData.Text)
	err := watch.During(ctx, func(ctx context.Context) (err error) {
		switch waitFor := n.Spec.WaitFor; {
		case waitFor == spec.WaitNode:
			if err = s.awaitRegistered(ctx, n, access); err == nil {
				err = watch.AwaitEnd(ctx)
			}
			w.Booted = err == nil
		case waitFor == spec.WaitAgent, waitFor == spec.WaitAddress && n.HasDynamicAddress(m):
			err = w.Require(ctx, waitFor == spec.WaitAddress)
		}
		agentHasMoreToTell := n.HasDynamicAddress(m) && !w.Addressed || secrets && !w.Booted
		if err == nil && n.Spec.WaitFor != spec.WaitRunning && agentHasMoreToTell {
			w.WaitBriefly(ctx, access.Timeout)
		}
		return err
	})
	if err != nil {
		return err
	}
	if w.Asked || n.Spec.WaitFor == spec.WaitNode {
		// Time has passed, in which the VM may have moved or been changed.
		if err := m.Reload(ctx); err != nil {
			return err
		}
	}
	if secrets && w.Booted {
		return s.seeds.ScrubSnippets(ctx, m, n)
	}
	if secrets {
		problem.Warn(ctx, problem.At("wait_for", "The user data of "+n.Spec.Name+" stays on "+n.Record.Snippets.SecretHost,
			"Nothing showed that the guest has booted, so its snippets keep their secrets until the node is next updated or destroyed. "+
				"Install the guest agent, set wait_for = \"node\", or use the disk delivery."))
	}
	return nil
}

func (s *Service) awaitRegistered(ctx context.Context, n *state.Node, access members.Access) error {
	if access.Cluster.Client == nil {
		return cmp.Or(access.KubernetesErr, NoKubernetesError())
	}
	region, err := s.connections.Region(ctx)
	if err != nil {
		return err
	}
	return readiness.WaitOwnNode(ctx, access.Cluster.Client, n.InKubernetes(region))
}

// NoKubernetesError is the error for wait_for = "node" without Kubernetes access.
func NoKubernetesError() error {
	return problem.At("wait_for", "No way to see the Node",
		"wait_for = \"node\" needs Kubernetes access. Set kubernetes on this resource or on the provider, or wait for something else.")
}
