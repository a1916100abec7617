// Package token is the resources pve_ccm_token and pve_csi_token.
package token

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/token"
)

type tokenResource struct {
	lifecycle.Base
	addon addons.Addon
}

var (
	_ resource.ResourceWithValidateConfig = (*tokenResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*tokenResource)(nil)
)

// NewCCM returns pve_ccm_token.
func NewCCM() resource.Resource { return newToken(addons.CCM) }

// NewCSI returns pve_csi_token.
func NewCSI() resource.Resource { return newToken(addons.CSI) }

func newToken(addon addons.Addon) resource.Resource {
	return lifecycle.Identify(&tokenResource{lifecycle.Named(string(addon) + "_token"), addon},
		lifecycle.TextKey("user_id", "The user that the resource made, with its realm."))
}

func (r *tokenResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	m := r.load(ctx, req.Plan, &resp.Diagnostics)
	r.run(ctx, &resp.Diagnostics, "create", m, func(ctx context.Context, api *proxmox.Client) error {
		held, err := token.Create(ctx, api, m.spec(r.addon))
		if err != nil {
			return err
		}
		r.hold(ctx, m, held)
		kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, r.view(m))...)
		r.warnOfUnseenNodes(ctx, api, m)
		if r.addon == addons.CSI {
			r.warnOfHiddenNeighbours(ctx, api, m)
		}
		// There is a Secret by now only if this replaces a lost account.
		_, _ = r.deliver(ctx, m, m, false)
		return nil
	})
}

func (r *tokenResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	m := r.load(ctx, req.State, &resp.Diagnostics)
	held := loadHeld(ctx, req.Private, m, &resp.Diagnostics)
	r.runIfConnected(ctx, &resp.Diagnostics, "read", m, func(ctx context.Context, api *proxmox.Client) error {
		report, err := token.Read(ctx, api, m.spec(r.addon), held)
		switch {
		case err != nil:
		case report == nil:
			resp.State.RemoveResource(ctx)
		default:
			m.Privileges, m.Drift = kit.StringSet(report.Privileges), kit.StringList(append(report.Drift, r.deliveryDrift(ctx, m, report)...))
			kit.SavePrivate(ctx, resp.Private, heldKey, report.Held, &resp.Diagnostics)
			resp.Diagnostics.Append(resp.State.Set(ctx, r.view(m))...)
		}
		return err
	})
}

func (r *tokenResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if r.Refused(&resp.Diagnostics) {
		return
	}
	m, prior := r.load(ctx, req.Plan, &resp.Diagnostics), r.load(ctx, req.State, &resp.Diagnostics)
	before := loadHeld(ctx, req.Private, prior, &resp.Diagnostics)
	r.run(ctx, &resp.Diagnostics, "update", m, func(ctx context.Context, api *proxmox.Client) error {
		change, err := token.Update(ctx, api, m.spec(r.addon), before, m.renewal(prior))
		held := change.Held
		// A new secret belongs in the state, whatever failed afterwards.
		if err != nil && (held == before || before.Owner == "" && held.Token == before.Token) {
			return err
		}
		if r.hold(ctx, m, held); err == nil {
			held, err = r.handOver(ctx, api, m, prior, change)
		}
		if m.Drift.IsUnknown() {
			m.Drift = kit.StringList(nil)
		}
		kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, r.view(m))...)
		if m.narrowsToPool(prior) {
			r.warnOfUnseenNodes(ctx, api, m)
		}
		return err
	})
}

func (r *tokenResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	m := r.load(ctx, req.State, &resp.Diagnostics)
	held := loadHeld(ctx, req.Private, m, &resp.Diagnostics)
	r.run(ctx, &resp.Diagnostics, "delete", m, func(ctx context.Context, api *proxmox.Client) error {
		return token.Delete(ctx, api, m.spec(r.addon), held)
	})
}

func (r *tokenResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	// Cutting at the ! takes a token's id too, and keeps a pasted secret out of errors.
	user, _, _ := strings.Cut(strings.TrimSpace(req.ID), "!")
	if len(user) > longestName || !validUser.MatchString(user) {
		resp.Diagnostics.AddError("Invalid import id", "The id is the user's, so it "+userRule+".")
		return
	}
	r.run(ctx, &resp.Diagnostics, "import", &model{shared: shared{UserID: types.StringValue(user)}}, func(ctx context.Context, api *proxmox.Client) error {
		spec, held, err := token.Import(ctx, api, r.addon, user)
		if err != nil {
			return err
		}
		for name, value := range map[string]string{"id": user, "user_id": user, "role_id": spec.Role, "cluster": spec.Cluster, "pool": spec.Pool, "node_cluster": spec.NodeCluster} {
			if value != "" {
				resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
			}
		}
		kit.SavePrivate(ctx, resp.Private, heldKey, held, &resp.Diagnostics)
		return nil
	})
}

const heldKey = "held"

func loadHeld(ctx context.Context, state kit.PrivateState, m *model, diags *diag.Diagnostics) token.Held {
	held := kit.LoadPrivate[token.Held](ctx, state, heldKey, diags)
	if held.Owner == "" {
		_, held.Token, _ = strings.Cut(m.TokenID.ValueString(), "!")
	}
	held.Secret = m.TokenSecret.ValueString()
	return held
}

func (r *tokenResource) hold(ctx context.Context, m *model, held token.Held) {
	m.TokenID, m.TokenSecret = types.StringValue(m.spec(r.addon).TokenID(held.Token)), types.StringValue(held.Secret)
	m.render(ctx, r.addon)
}

func (m *model) title() string {
	return strings.TrimSuffix("the token of "+m.UserID.ValueString(), " of ")
}

func (r *tokenResource) run(ctx context.Context, diags *diag.Diagnostics, verb string, m *model, step lifecycle.Step) {
	if diags.HasError() {
		return
	}
	r.Run(ctx, diags, "Cannot "+verb+" "+m.title(), step)
}

func (r *tokenResource) runIfConnected(ctx context.Context, diags *diag.Diagnostics, verb string, m *model, step lifecycle.Step) {
	if _, err := r.Connections.Proxmox(); !errors.Is(err, connection.ErrUnknown) {
		r.run(ctx, diags, verb, m, step)
	}
}
