package nodecleanup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/vm"
)

// notes is what earlier calls have left in the private state for Delete.
type notes struct {
	identity   identity
	clusterUID string
	// replaced tells that another cleanup follows, and edit that this is no destroy.
	replaced, edit     bool
	deleteLocalVolumes *bool
}

func (r *cleanupResource) retire(ctx context.Context, m model, noted notes) (err error) {
	removal := rollout.Removal{Node: r.recordedOrCurrent(ctx, m, noted.identity).node(m.name()), SuccessorsWait: true, Edit: noted.edit}
	if noted.replaced {
		removal.Successor = m.name()
	}
	var machine *vm.Machine
	if m.hasVM() {
		var leave bool
		if machine, leave, err = r.findVM(ctx, m, &removal); leave || err != nil {
			return err
		}
	}
	access, err := r.access(ctx, m)
	if err != nil {
		return err
	}
	access.Cluster.Drain = kubeattr.WithDeleteLocalVolumes(access.Cluster.Drain, noted.deleteLocalVolumes)
	if access.Cluster.Client == nil && !removal.Teardown && !drain.RemovalForced(m.name()) {
		return cmp.Or[error](access.KubernetesErr, noAccess(m))
	}
	checked := cmp.Or(m.checkCluster(ctx, access.Cluster, removal.Node, noted.clusterUID), r.checkOwnCluster(ctx, machine, &access.Cluster))
	c, err := access.Cluster.DisconnectIfOtherCluster(ctx, checked, removal)
	if err != nil {
		return err
	}
	return c.Retire(ctx, removal)
}

// access shares one queue among the cleanups of an API server, since they name no cluster.
func (r *cleanupResource) access(ctx context.Context, m model) (members.Access, error) {
	server := ""
	if client, err := r.Connections.Kubernetes(ctx, m.Kubernetes); client != nil && err == nil {
		server = client.Server()
	}
	return r.Connections.ClusterAccess(ctx, server, m.Kubernetes, m.Etcd, m.Drain)
}

// findVM adds the node's VM to the removal, or tells that the node is to be left to it.
func (r *cleanupResource) findVM(ctx context.Context, m model, removal *rollout.Removal) (machine *vm.Machine, leave bool, err error) {
	nodes, region, err := r.Connections.NodesInRegion(ctx)
	if err != nil {
		return nil, false, err
	}
	removal.Node = kubenode.Identity{Name: m.name(), UUID: m.VMUUID.ValueString(), ProviderID: addons.ProviderID(region, m.vmID())}
	machine, err = nodes.FindForRemoval(ctx, vm.Identity{ID: m.vmID(), UUID: m.VMUUID.ValueString()}, removal)
	if machine == nil || err != nil {
		return nil, false, err
	}
	if leave, err = r.willRetireItself(ctx, machine); leave {
		tflog.Info(tflog.SetField(ctx, "node", m.name()), "Leaving the node alone: its VM retires it when destroyed")
	} else if err == nil {
		err = machine.CheckStoppable(ctx)
	}
	removal.Machine = boundedMachine{removal.Machine}
	return machine, leave, err
}

func (r *cleanupResource) machine(ctx context.Context, m model) (*vm.Machine, error) {
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return nil, err
	}
	return vm.FindOn(ctx, nodes.Inventory, "", vm.Identity{ID: m.vmID(), UUID: m.VMUUID.ValueString()})
}

// willRetireItself is what makes `destroy -target` of one such VM safe, though Terraform destroys
// the cleanups of all its siblings with it.
func (r *cleanupResource) willRetireItself(ctx context.Context, machine *vm.Machine) (bool, error) {
	if nodes, err := r.Connections.Nodes(); err != nil || !nodes.RetiresItself(machine) {
		return false, err
	}
	return machine.Running(ctx)
}

// This resource has no timeouts of its own, and a locked VM would otherwise be waited for without end.
const powerOffTimeout = 10 * time.Minute

type boundedMachine struct{ rollout.Machine }

func (m boundedMachine) PowerOff(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, powerOffTimeout)
	defer cancel()
	if err := m.Machine.PowerOff(ctx); err != nil {
		return fmt.Errorf("the node is drained, but powering its VM off failed: %w. Stop the VM, or run again", err)
	}
	return nil
}

func noAccess(m model) *problem.Problem {
	return problem.At("kubernetes", "The cleanup of Node "+m.name()+" has no Kubernetes access",
		"Set kubernetes on this resource or on the provider, or set PVE_KUBECONFIG to a kubeconfig's path. "+
			"KUBECONFIG and ~/.kube/config are never used unless named.")
}

// checkOwnCluster has nothing to go by for a cleanup without a VM.
func (r *cleanupResource) checkOwnCluster(ctx context.Context, machine *vm.Machine, c *rollout.Cluster) error {
	if machine == nil {
		return nil
	}
	nodes, err := r.Connections.Nodes()
	if err != nil {
		return err
	}
	return nodes.Members.CheckCleanup(ctx, machine, c)
}
