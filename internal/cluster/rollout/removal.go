package rollout

import (
	"context"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// Machine is the VM that a node runs on.
type Machine interface {
	Running(ctx context.Context) (bool, error)
	// PowerOff returns once the machine is off. It may be off already.
	PowerOff(ctx context.Context) error
}

// GoneMachine is a machine that is gone, or given up with its host.
type GoneMachine struct{}

// Running is false.
func (GoneMachine) Running(context.Context) (bool, error) { return false, nil }

// PowerOff has nothing to do.
func (GoneMachine) PowerOff(context.Context) error { return nil }

// Removal is a node that leaves its cluster for good.
type Removal struct {
	Node kubenode.Identity
	// ControlPlane may be left to the Node's labels.
	ControlPlane bool
	// Machine is nil when it is out of our reach.
	Machine Machine
	// Successor names the new node that will take its place, which makes this part of a roll.
	Successor string
	// SuccessorsWait tells that Terraform creates none until all such removals are done. Waiting for
	// one would then stop the apply, which only a control plane is worth.
	SuccessorsWait bool
	// BlocksCreates tells that the successors need something that Terraform makes only after this removal.
	BlocksCreates bool
	// Edit tells that it comes from an edit of the configuration, and not from a destroy. Tainted
	// tells that it comes from a taint, which may also be that of a cluster that never came up.
	Edit, Tainted bool
	// MaxUnavailable is 0 for no limit.
	MaxUnavailable int
	// Teardown and Headless are what the VM's mark remembers: that the cluster is going, and that
	// its control plane has gone.
	Teardown, ControlPlaneGone bool
	// BeforeControlPlaneEnds runs before the control plane is ended, and Destroy once the node is retired, both
	// within its turn. Either may be nil.
	BeforeControlPlaneEnds func(context.Context)
	Destroy                func(context.Context) error
}
