// Package nodecleanup is pve_kubernetes_node_cleanup, whose destruction retires a node.
package nodecleanup

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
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
