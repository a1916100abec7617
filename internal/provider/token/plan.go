package token

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/access"
	"terraform-provider-pve/internal/addons"
	"terraform-provider-pve/internal/permission"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/textvalue"
	"terraform-provider-pve/internal/proxmox"
)

func (r *tokenResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var (
		prior *model
		held  access.Held
	)
	if !req.State.Raw.IsNull() {
		prior = r.load(ctx, req.State, &resp.Diagnostics)
		held = loadHeld(ctx, req.Private, prior, &resp.Diagnostics)
	}
	if req.Plan.Raw.IsNull() {
		r.permitDestroy(ctx, &resp.Diagnostics, prior, held)
		return
	}
	config, m := r.load(ctx, req.Config, &resp.Diagnostics), r.load(ctx, req.Plan, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	m.planNames(r.addon, config)
	if prior != nil && (!prior.UserID.Equal(m.UserID) || !prior.RoleID.Equal(m.RoleID) || !prior.Cluster.Equal(m.Cluster)) {
		// Terraform plans the new one by itself, and never the old one's destruction.
		resp.RequiresReplace = path.Paths{path.Root("user_id"), path.Root("role_id")}
		r.checkReplacement(ctx, &resp.Diagnostics, m, prior, held)
		r.permitDestroy(ctx, &resp.Diagnostics, prior, held)
		resp.Diagnostics.Append(resp.Plan.Set(ctx, r.view(m))...)
		return
	}

	renewal := m.renewal(prior)
	m.TokenID, m.TokenSecret, m.Drift = types.StringUnknown(), types.StringUnknown(), textvalue.List(nil)
	if renewal == access.Keep {
		m.TokenID, m.TokenSecret = prior.TokenID, prior.TokenSecret
	}
	r.runIfConnected(ctx, &resp.Diagnostics, "plan", m, func(ctx context.Context, api *proxmox.Client) error {
		m.planTrust(ctx, api, config, prior)
		if err := r.planPrivileges(ctx, api, m); err != nil {
			return err
		}
		if prior == nil || renewal != access.Keep || len(prior.Drift.Elements()) > 0 || !req.Plan.Raw.Equal(req.State.Raw) {
			if err := r.permit(ctx, api, m, prior, held, renewal); err != nil {
				return r.Connections.HoldBack(ctx, err)
			}
		}
		if config.URL.IsNull() {
			if err := r.planURL(ctx, api, m, prior); err != nil {
				return r.Connections.HoldBack(ctx, err)
			}
		}
		if prior != nil && m.narrowsToPool(prior) {
			r.warnOfNodesOutsidePool(ctx, api, m)
		}
		r.warnOfUnknownStorages(ctx, api, m, prior)
		region, err := r.Connections.Region(ctx)
		if m.Region = types.StringValue(region); errors.Is(err, connection.ErrUnknown) {
			m.Region, err = types.StringUnknown(), nil
		}
		return err
	})
	m.render(ctx, r.addon)
	resp.Diagnostics.Append(resp.Plan.Set(ctx, r.view(m))...)
}

func (m *model) planNames(addon addons.Addon, config *model) {
	derived := func(given types.String, name func(addons.Addon, string) string) types.String {
		switch {
		case !given.IsNull():
			return given
		case m.Cluster.IsUnknown():
			return types.StringUnknown()
		}
		return types.StringValue(name(addon, m.Cluster.ValueString()))
	}
	m.UserID, m.RoleID = derived(config.UserID, access.DefaultUser), derived(config.RoleID, access.DefaultRole)
	m.ID = m.UserID
}

// renewal looks only at the state, so that the plan made again at apply comes out the same.
func (m *model) renewal(prior *model) access.Renewal {
	switch {
	case prior == nil:
		return access.Replace
	case !prior.Rotation.Equal(m.Rotation):
		return access.Rotate
	case prior.TokenSecret.IsNull() || slices.Contains(textvalue.Known(prior.Drift.Elements()), access.TokenLost):
		return access.Replace
	}
	return access.Keep
}

// planTrust fills in whether the add-on verifies Proxmox. It can neither pin a certificate nor be
// told of a CA in its configuration.
func (m *model) planTrust(ctx context.Context, api *proxmox.Client, config, prior *model) {
	if !config.Insecure.IsNull() {
		return
	}
	trust := api.Trust()
	private := trust.CAs != nil || len(trust.Fingerprints) > 0
	if m.Insecure = types.BoolValue(config.CA.IsNull() && (trust.Insecure || private)); config.CA.IsUnknown() {
		m.Insecure = types.BoolUnknown()
	}
	if m.Insecure.ValueBool() && !trust.Insecure && (prior == nil || !prior.Insecure.ValueBool()) {
		problem.Warn(ctx, problem.At("insecure", "The add-on will not verify Proxmox's certificate",
			"The provider trusts a private CA or a fingerprint, which the add-on does not know, so insecure defaults to true. "+
				"To have it verified, set ca_certificate to the CA's text: on this resource, or in the cluster module's ccm and csi. Or set insecure yourself."))
	}
}

func (r *tokenResource) planPrivileges(ctx context.Context, api *proxmox.Client, m *model) error {
	privileges, err := access.Privileges(ctx, api, m.spec(r.addon).Scope)
	if m.Privileges = textvalue.Set(privileges); !textvalue.FullyKnown(ctx, m.Extra, m.Replication) {
		m.Privileges = types.SetUnknown(types.StringType)
	}
	return err
}

// permit leaves what depends on an unknown name or path to the plan that is made again at apply.
func (r *tokenResource) permit(ctx context.Context, api *proxmox.Client, m, prior *model, held access.Held, renewal access.Renewal) error {
	var (
		needs []permission.Need
		err   error
	)
	verb, spec := "create ", m.spec(r.addon)
	settled := textvalue.FullyKnown(ctx, m.Cluster, m.RoleID, m.Pool, m.Replication, m.Extra, m.Separation, m.ExpiresAt, m.RotationGrace) && !m.Storages.IsUnknown()
	switch {
	case m.UserID.IsUnknown(), prior != nil && !settled:
		return nil
	case prior != nil:
		verb = "update "
		needs, err = access.UpdateNeeds(ctx, api, spec, held, renewal)
	case settled:
		needs, err = access.CreateNeeds(ctx, api, spec)
	default:
		needs = access.AccountNeeds(spec)
	}
	if err != nil {
		return err
	}
	return r.Connections.Permit(ctx, verb+m.title(), append(needs, r.Connections.RegionNeeds()...)...)
}

// checkReplacement can judge only the names that are known.
func (r *tokenResource) checkReplacement(ctx context.Context, diags *diag.Diagnostics, m, prior *model, held access.Held) {
	r.runIfConnected(ctx, diags, "plan", prior, func(ctx context.Context, api *proxmox.Client) error {
		old, spec := prior.spec(r.addon), m.spec(r.addon)
		if m.UserID.IsUnknown() {
			spec.User = old.User
		}
		return access.CheckReplacement(ctx, api, old, held, spec)
	})
}

func (r *tokenResource) permitDestroy(ctx context.Context, diags *diag.Diagnostics, prior *model, held access.Held) {
	r.runIfConnected(ctx, diags, "plan", prior, func(ctx context.Context, api *proxmox.Client) error {
		needs, err := access.DeleteNeeds(ctx, api, prior.spec(r.addon), held)
		if err != nil {
			return err
		}
		return r.Connections.Permit(ctx, "destroy "+prior.title(), needs...)
	})
}
