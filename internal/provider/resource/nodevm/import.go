package nodevm

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// The id alone, bpg's HOST/ID, or Telmate's HOST/qemu/ID. The host is ignored, as the VM may have moved.
var importID = regexp.MustCompile(`^(?:[\w.-]+/)?(?:qemu/)?([1-9]\d{2,8})$`)

func parseImportID(text string) (int64, bool) {
	match := importID.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, false
	}
	id, err := strconv.ParseInt(match[1], 10, 64)
	return id, err == nil
}

// ImportState leaves the rest to the Read that follows.
func (*nodeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	id, ok := parseImportID(req.ID)
	if !ok {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("%.100q names no VM. Write it as 120, pve1/120 or pve1/qemu/120.", req.ID))
		return
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("vm_id"), id)...)
}

// peerVMs are bpg's VM resources, and Telmate's.
var peerVMs = []string{
	"proxmox_virtual_environment_vm", "proxmox_virtual_environment_vm2", "proxmox_virtual_environment_cloned_vm",
	"proxmox_vm", "proxmox_cloned_vm", "proxmox_vm_qemu",
}

// MoveState serves `moved` blocks as an import does. It reads the raw state, so that it depends on
// no version of the peers' schemas.
func (*nodeResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		if !slices.Contains(peerVMs, req.SourceTypeName) || req.SourceRawState == nil {
			return
		}
		var source struct {
			ID   json.RawMessage
			Name string
		}
		err := json.Unmarshal(req.SourceRawState.JSON, &source)
		id, ok := parseImportID(strings.Trim(string(source.ID), `"`))
		if err != nil || !ok {
			resp.Diagnostics.AddError("The state of "+req.SourceTypeName+" names no VM", "Use a removed block with destroy = false, and an import block, instead.")
			return
		}
		resp.Diagnostics.Append(resp.TargetState.SetAttribute(ctx, path.Root("vm_id"), id)...)
		// Read checks the name, which is all that tells the VM from a later one with its id.
		resp.Diagnostics.Append(resp.TargetState.SetAttribute(ctx, path.Root("name"), kit.StringOrNull(source.Name))...)
	}}}
}

// Locate goes by the VM's UUID, or by those of its cluster's other VMs.
func (r *nodeResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	var prior model
	stored.Diags.Append(prior.load(ctx, stored.State.Raw)...)
	client, _ := r.Connections.Kubernetes(ctx, prior.Kubernetes) // It only adds evidence.
	return r.Nodes.Members.HasNodeVM(ctx, prior.node(state.Record{}), client, fieldsOf(prior.Kubernetes).text("kubeconfig") != "")
}
