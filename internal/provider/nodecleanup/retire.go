package nodecleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/addons"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/provider/kubeattr"
	"terraform-provider-pve/internal/rollout"
)

func (r *Resource) retire(ctx context.Context, m model, recorded identity) error {
	if !m.hasVM() {
		return r.retireNode(ctx, m, recorded.node(m.name()), nil)
	}
	target := rollout.Node{Name: m.name(), UUID: m.VMUUID.ValueString()}
	machine, err := r.machine(ctx, m)
	if errors.Is(err, node.ErrGone) {
		// No provider id: the VM's id may be a stranger's by now.
		return r.retireNode(ctx, m, target, goneMachine{})
	} else if err != nil {
		return err
	}
	if leave, err := willRetireItself(ctx, machine); err != nil {
		return err
	} else if leave {
		tflog.Info(tflog.SetField(ctx, "node", m.name()), "Leaving the node alone: its VM retires it when destroyed")
		return nil
	}
	region, err := r.connections.Region(ctx)
	if err != nil {
		return err
	}
	target.ProviderID = addons.ProviderID(region, m.vmID())
	return r.retireNode(ctx, m, target, liveMachine{machine})
}

func (r *Resource) retireNode(ctx context.Context, m model, target rollout.Node, machine rollout.Machine) error {
	policy, err := kubeattr.Drain(ctx, m.Drain)
	if err != nil {
		return err
	}
	client, err := r.connections.Kubernetes(ctx, m.Kubernetes)
	if err != nil {
		return err
	}
	if client == nil {
		return noAccess(m)
	}
	return rollout.Retire(ctx, client, target, policy, machine)
}

func (r *Resource) machine(ctx context.Context, m model) (*node.Machine, error) {
	nodes, err := r.connections.Nodes()
	if err != nil {
		return nil, err
	}
	return nodes.Machine(ctx, m.vmID(), m.VMUUID.ValueString())
}

// willRetireItself is what makes `destroy -target` of one such VM safe, though Terraform destroys
// the cleanups of all its siblings with it.
func willRetireItself(ctx context.Context, machine *node.Machine) (bool, error) {
	if !machine.RetiresItself() {
		return false, nil
	}
	return machine.Running(ctx)
}

// This resource has no timeouts of its own, and a locked VM would otherwise be waited for without end.
const powerOffTimeout = 10 * time.Minute

// liveMachine is a VM that existed when the drain began. Its owner may delete it meanwhile.
type liveMachine struct{ *node.Machine }

func (m liveMachine) PowerOff(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, powerOffTimeout)
	defer cancel()
	if err := m.Machine.PowerOff(ctx); err != nil && !errors.Is(err, node.ErrGone) {
		return fmt.Errorf("the node is drained, but powering its VM off failed: %w. Stop the VM, or run again", err)
	}
	return nil
}

// goneMachine is a VM that has been deleted. Its Node may remain.
type goneMachine struct{}

func (goneMachine) Running(context.Context) (bool, error) { return false, nil }

func (goneMachine) PowerOff(context.Context) error { return nil }

func noAccess(m model) *problem.Problem {
	return problem.At("kubernetes", "The cleanup of Node "+m.name()+" has no Kubernetes access",
		"Set kubernetes on this resource or on the provider, or set PVE_KUBECONFIG to a kubeconfig's path. "+
			"KUBECONFIG and ~/.kube/config are never used unless named.")
}
