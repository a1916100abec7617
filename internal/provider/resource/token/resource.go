// Package token is the resources pve_ccm_token and pve_csi_token.
package token

import (
	"cmp"
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/token"
)

type tokenResource struct {
	lifecycle.Base
	addon token.Addon
}

var (
	_ resource.ResourceWithValidateConfig = (*tokenResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*tokenResource)(nil)
)

func NewCCM() resource.Resource { return newToken(token.CCM) }

func NewCSI() resource.Resource { return newToken(token.CSI) }

func newToken(addon token.Addon) resource.Resource {
	return lifecycle.Identify(&tokenResource{lifecycle.NeedsProxmox(string(addon) + "_token"), addon},
		lifecycle.TextKey("user_id", "The user that the resource made, with its realm."))
}

func (r *tokenResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	m := r.load(ctx, req.Plan, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	held, err := token.Create(ctx, r.API, m.spec(r.addon))
	if resp.Diagnostics.Append(kit.Diagnose("Cannot create "+m.title(), err)...); err != nil {
		return
	}
	r.setToken(ctx, m, held)
	kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, r.schemaPart(m))...)
	r.warnOfUnseenNodes(ctx, m)
	if r.addon == token.CSI {
		r.warnOfHiddenDisks(ctx, m)
	}
	// There is a Secret by now only if this replaces a lost account.
	_, _ = r.secret(ctx, m, m).Write(ctx, false)
}

func (r *tokenResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	m := r.load(ctx, req.State, &resp.Diagnostics)
	held := loadHeld(ctx, req.Private, m, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	switch report, err := token.Read(ctx, r.API, m.spec(r.addon), held); {
	case err != nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot read "+m.title(), err)...)
	case report == nil:
		resp.State.RemoveResource(ctx)
	default:
		m.CAPEM = cmp.Or(m.CAPEM, m.CA) // An earlier release stored only the text.
		m.Privileges, m.Drift = kit.StringSet(report.Privileges), kit.StringList(append(report.Drift, r.deliveryDrift(ctx, m, report)...))
		kit.SavePrivate(ctx, resp.Private, heldKey, report.Record, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, r.schemaPart(m))...)
	}
}

func (r *tokenResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	m, prior := r.load(ctx, req.Plan, &resp.Diagnostics), r.load(ctx, req.State, &resp.Diagnostics)
	before := loadHeld(ctx, req.Private, prior, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	change, err := token.Update(ctx, r.API, m.spec(r.addon), before, m.renewal(prior))
	held := change.Record
	// A new secret belongs in the state, whatever failed afterwards.
	if unchanged := held == before || before.Owner == "" && held.Token == before.Token; err == nil || !unchanged {
		if r.setToken(ctx, m, held); err == nil {
			held, err = r.handOver(ctx, m, prior, change)
		}
		if m.Drift.IsUnknown() {
			m.Drift = kit.StringList(nil)
		}
		kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, r.schemaPart(m))...)
		if m.narrowsToPool(prior) {
			r.warnOfUnseenNodes(ctx, m)
		}
	}
	resp.Diagnostics.Append(kit.Diagnose("Cannot update "+m.title(), err)...)
}

func (r *tokenResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	m := r.load(ctx, req.State, &resp.Diagnostics)
	held := loadHeld(ctx, req.Private, m, &resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(kit.Diagnose("Cannot delete "+m.title(), token.Delete(ctx, r.API, m.spec(r.addon), held))...)
	}
}

func (r *tokenResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	// Cutting at the ! takes a token's id too, and keeps a pasted secret out of errors.
	user, _, _ := strings.Cut(strings.TrimSpace(req.ID), "!")
	if len(user) > longestName || !validUser.MatchString(user) {
		resp.Diagnostics.AddError("Invalid import id", "The id is the user's, so it "+userRule+".")
		return
	}
	spec, held, err := token.Import(ctx, r.API, r.addon, user)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the token of "+user, err)...); err != nil {
		return
	}
	for name, value := range map[string]string{"id": user, "user_id": user, "role_id": spec.Role, "cluster": spec.Cluster, "pool": spec.Pool, "node_cluster": spec.NodeCluster} {
		if value != "" {
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
		}
	}
	kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
}

const heldKey = "held"

func loadHeld(ctx context.Context, state kit.PrivateState, m *model, diags *diag.Diagnostics) token.Record {
	held := kit.LoadPrivate[token.Record](ctx, state, heldKey, diags)
	if held.Owner == "" {
		_, held.Token, _ = strings.Cut(m.TokenID.ValueString(), "!")
	}
	held.Secret = m.TokenSecret.ValueString()
	return held
}

func (r *tokenResource) setToken(ctx context.Context, m *model, held token.Record) {
	m.TokenID, m.TokenSecret = types.StringValue(m.spec(r.addon).TokenID(held.Token)), types.StringValue(held.Secret)
	m.render(ctx, r.addon)
}

func (m *model) title() string {
	return strings.TrimSuffix("the token of "+m.UserID.ValueString(), " of ")
}

// Locate goes by the owner in the user's mark.
func (r *tokenResource) Locate(ctx context.Context, stored lifecycle.Stored) (proven, possible bool, err error) {
	m := r.load(ctx, stored.State, stored.Diags)
	return token.Exists(ctx, r.API, m.spec(r.addon), loadHeld(ctx, stored.Private, m, stored.Diags))
}
