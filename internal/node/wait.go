package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/readiness"
)

// addressWait is the short while that a start waits when wait_for is unset.
const addressWait = 90 * time.Second

const agentHints = "The image may lack qemu-guest-agent, the NIC may have got no lease, or the guest may not have booted: look at its serial console."

// awaitBoot waits for what wait_for names, learns the node's addresses, and takes snippet secrets
// off the host once the guest is known to have read them.
func (s *Service) awaitBoot(ctx context.Context, m *Machine, n *Node, reach Reach) error {
	n.Identity = m.identity
	w := bootWait{machine: m, node: n}
	secrets := n.Record.hasSecretSnippets()
	watch := m.watchBootstrap(n.Spec.CloudInit.UserData.Text)
	err := watch.during(ctx, func(ctx context.Context) (err error) {
		switch waitFor := n.Spec.WaitFor; {
		case waitFor == WaitNode:
			if err = s.awaitRegistered(ctx, n, reach); err == nil {
				err = watch.awaitEnd(ctx)
			}
			w.booted = err == nil
		case waitFor == WaitAgent, waitFor == WaitAddress && n.hasDynamicAddress(m):
			err = w.insist(ctx, waitFor == WaitAddress)
		}
		if err == nil && n.Spec.WaitFor != WaitRunning && (n.hasDynamicAddress(m) && !w.addressed || secrets && !w.booted) {
			w.hope(ctx, reach)
		}
		return err
	})
	if err != nil {
		return err
	}
	if w.looked || n.Spec.WaitFor == WaitNode {
		// Time has passed, in which the VM may have moved or been changed.
		if err := m.reload(ctx); err != nil {
			return err
		}
	}
	if secrets && w.booted {
		return s.scrubSnippets(ctx, m, n)
	}
	if secrets {
		problem.Warn(ctx, problem.At("wait_for", "The user data of "+n.Spec.Name+" stays on "+n.Record.Snippets.SecretHost,
			"Nothing showed that the guest has booted, so its snippets keep their secrets until the node is next updated or destroyed. "+
				"Install the guest agent, set wait_for = \"node\", or use the disk delivery."))
	}
	return nil
}

func (s *Service) awaitRegistered(ctx context.Context, n *Node, reach Reach) error {
	if reach.Cluster.Client == nil {
		return cmp.Or(reach.KubernetesErr, NeedsKubernetes())
	}
	region, err := s.connections.Region(ctx)
	if err != nil {
		return err
	}
	return readiness.WaitOwnNode(ctx, reach.Cluster.Client, n.kubernetes(region))
}

// NeedsKubernetes is the error for waiting on a cluster that cannot be reached.
func NeedsKubernetes() error {
	return problem.At("wait_for", "No way to see the Node",
		"wait_for = \"node\" needs Kubernetes access. Set kubernetes on this resource or on the provider, or wait for something else.")
}

type bootWait struct {
	machine *Machine
	node    *Node
	// looked, booted and addressed tell that the agent was asked, answered, and had every address.
	looked, booted, addressed bool
}

// until polls the agent. A refusal ends it at once, since it would look like a slow boot.
func (w *bootWait) until(ctx context.Context, addressed bool) error {
	m := w.machine
	if !m.config.Next.AgentEnabled() {
		return errors.New("the VM's guest agent is switched off")
	}
	w.looked = true
	return wait.Until(ctx, func(ctx context.Context) (bool, error) {
		complete, err := w.node.askAgent(ctx, m)
		switch {
		case proxmox.IsForbidden(err):
			return false, err
		case proxmox.IsNotOnHost(err):
			return false, m.reload(ctx)
		}
		w.booted, w.addressed = w.booted || err == nil, complete
		return w.booted && (complete || !addressed), nil
	})
}

func (w *bootWait) insist(ctx context.Context, addressed bool) error {
	err := w.until(ctx, addressed)
	// Ctrl-C says nothing about the guest.
	if err == nil || proxmox.IsForbidden(err) || errors.Is(context.Cause(ctx), context.Canceled) {
		return err
	}
	return problem.At("wait_for", fmt.Sprintf("%s never reported its %s", w.node.Spec.Name, w.node.Spec.WaitFor),
		"Waiting for VM %d: %w. %s", w.machine.at.ID, err, agentHints)
}

// hope waits a short while, and only warns.
func (w *bootWait) hope(ctx context.Context, reach Reach) {
	wait := min(addressWait, reach.Limit/2)
	short, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("no answer within %s", wait))
	defer cancel()
	err := w.until(short, true)
	if err == nil || ctx.Err() != nil || !w.node.hasDynamicAddress(w.machine) {
		return
	}
	hints := agentHints
	if proxmox.IsForbidden(err) {
		hints = ""
	}
	problem.Warn(ctx, problem.At("wait_for", "The address of "+w.node.Spec.Name+" is not known yet",
		"Asking the guest agent of VM %d: %w. %s A later refresh fills the address in; wait_for = \"address\" insists on it.", w.machine.at.ID, err, hints))
}
