package node

import (
	"cmp"
	"context"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/readiness"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/vm"
)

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
		if err == nil && n.Spec.WaitFor != spec.WaitRunning && (n.HasDynamicAddress(m) && !w.Addressed || secrets && !w.Booted) {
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

// NoKubernetesError is the error for waiting on a cluster that cannot be reached.
func NoKubernetesError() error {
	return problem.At("wait_for", "No way to see the Node",
		"wait_for = \"node\" needs Kubernetes access. Set kubernetes on this resource or on the provider, or wait for something else.")
}
