package template

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/template"
)

func (*templateResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		_, err := m.spec(ctx)
		resp.Diagnostics.Append(kit.Diagnose("Invalid template", err)...)
	}
}

// ModifyPlan never plans a replacement: an update builds the new template before the old one goes.
func (r *templateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var plan, prior model
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	}
	if req.Plan.Raw.IsNull() {
		name := prior.Name.ValueString()
		err := r.Connections.CheckPrivileges(ctx, "destroy the template "+name, template.DestroyNeeds(prior.state(ctx), prior.Pool.ValueString())...)
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the template "+name, err)...)
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	err := r.Connections.HoldBackFor(ctx, plan.Name.ValueString(), r.plan(ctx, &plan, prior))
	if resp.Diagnostics.Append(kit.Diagnose("Cannot plan the template "+plan.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	}
}

func (r *templateResource) plan(ctx context.Context, plan *model, prior model) error {
	spec, err := plan.spec(ctx)
	if err != nil {
		return err
	}
	if err := planChecksum(ctx, &spec, plan, prior); err != nil {
		return err
	}
	state := prior.state(ctx)
	if spec.Content, err = r.plannedContent(ctx, spec, *plan, prior); err != nil {
		return err
	}
	if kit.IsSet(prior.ID) {
		plan.ID = prior.ID
	}
	if plan.Ref = types.StringUnknown(); spec.Content != "" && kit.IsSet(plan.Name) {
		plan.Ref = types.StringValue(mark.TemplateRef(spec.Name, spec.Content))
	}
	// The nodes are told of the template whatever stands in its way, since that error may be held back.
	var (
		work     template.Work
		obstacle error
	)
	change := "build the template " + spec.Name
	checkable := kit.FullyKnown(ctx, plan.Name, plan.Image, plan.Storage, plan.ImageStorage, plan.Hosts, plan.Pool, plan.Bridge, plan.VLAN,
		plan.Firmware, plan.Machine, plan.SecureBoot, plan.TPM)
	if r.API != nil && checkable {
		work, obstacle = template.Plan(ctx, r.API, spec, state)
	}
	if work.Any || !plan.Ref.Equal(prior.Ref) {
		plan.IDs, plan.Retained = types.MapUnknown(types.Int64Type), types.SetUnknown(types.Int64Type)
	}
	mayBuild := work.Builds || work.Withdraws || obstacle != nil || !checkable || !plan.Ref.Equal(prior.Ref)
	if r.Nodes != nil && mayBuild {
		r.Nodes.Inventory.Templates.Expect(spec.Name, work.Outcome)
	}
	return errors.Join(r.Connections.CheckPrivileges(ctx, change, work.Needs...), obstacle)
}

// plannedContent is empty while the digest cannot be known.
func (r *templateResource) plannedContent(ctx context.Context, spec template.Spec, plan, prior model) (string, error) {
	if !plan.contentKnown(ctx) {
		return "", nil
	}
	content, err := r.content(ctx, spec, prior)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	// The file may have been cleared away since the build, or be made by this apply. A url or path that is not
	// known yet ends here too, if it decides whether a new checksum keeps the ref.
	before, _ := prior.spec(ctx)
	if kit.IsSet(prior.Image) && plan.Image.Equal(prior.Image) && spec.SameDiskAs(before) {
		return prior.state(ctx).Content, nil
	}
	return "", nil
}

// content returns the digest for the ref.
func (r *templateResource) content(ctx context.Context, spec template.Spec, prior model) (string, error) {
	before, _ := prior.spec(ctx) // It was valid when it was applied.
	return spec.ContentAfter(ctx, r.API, before, prior.state(ctx))
}
