// Package nodecleanup is pve_kubernetes_node_cleanup, whose destruction retires a node.
package nodecleanup

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/vm"
)

type cleanupResource struct{ lifecycle.Base }

var _ resource.ResourceWithModifyPlan = (*cleanupResource)(nil)

func New() resource.Resource {
	return lifecycle.Identify(&cleanupResource{lifecycle.Named("kubernetes_node_cleanup")},
		lifecycle.TextKey("node_name", "The Node's name."),
		lifecycle.NumberKey("vm_id", "The id of its VM, given with `vm_uuid` or not at all.").Optional(),
		lifecycle.TextKey("vm_uuid", "The SMBIOS UUID of its VM.").Optional())
}

func (r *cleanupResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		m = r.observed(ctx, m, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Read keeps the resource when its Node is gone: it may register yet, and its VM may still run.
func (r *cleanupResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		m = r.observed(ctx, m, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *cleanupResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, prior model
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	if prior.hasVM() && !m.hasVM() {
		kit.SavePrivate(ctx, resp.Private, identityKey, identity{UUID: prior.VMUUID.ValueString()}, &resp.Diagnostics)
	}
	resp.Diagnostics.Append(r.observe(ctx, m, resp.Private)...)
}

func (r *cleanupResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	noted := notes{
		identity:           m.recorded(ctx, req.Private, &resp.Diagnostics),
		clusterUID:         kit.LoadPrivate[string](ctx, req.Private, clusterKey, &resp.Diagnostics),
		replaced:           lifecycle.Successor[bool](ctx, req, resp),
		edit:               kit.LoadPrivate[bool](ctx, req.Private, editKey, &resp.Diagnostics),
		deleteLocalVolumes: kubeattr.LoadDeleteLocalVolumes(ctx, req.Private, &resp.Diagnostics),
	}
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(kit.Diagnose("Cannot retire the node "+m.name(), r.retire(ctx, m, noted))...)
	}
}

func (*cleanupResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name, vm, hasVM := strings.Cut(strings.TrimSpace(req.ID), "/")
	number, uuid, _ := strings.Cut(vm, "/")
	id, err := strconv.ParseInt(number, 10, 64)
	validVM := err == nil && id >= proxmox.MinVMID && id <= proxmox.MaxVMID && uuidRule.accepts(uuid)
	if !nodeNameRule.accepts(name) || (hasVM && !validVM) {
		resp.Diagnostics.AddError("Invalid import id",
			fmt.Sprintf("%.100q is neither NODE_NAME nor NODE_NAME/VM_ID/VM_UUID, where VM_UUID is %s.", req.ID, uuidRule.Requirement))
		return
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("node_name"), name)...)
	if hasVM {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("vm_id"), id)...)
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("vm_uuid"), uuid)...)
	}
}

// Locate goes by the VM's UUID.
func (r *cleanupResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var m model
	stored.Get(ctx, &m)
	return r.Nodes.Members.HasAnyVM(ctx, map[int]string{m.vmID(): m.VMUUID.ValueString()})
}

// InProxmox is false for a cleanup that knows of no VM.
func (*cleanupResource) InProxmox(ctx context.Context, state tfsdk.State) bool {
	var m model
	return !state.Get(ctx, &m).HasError() && m.hasVM()
}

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
