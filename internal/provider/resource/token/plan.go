package token

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/sdn"
	"terraform-provider-pve/internal/pve/token"
)

func (r *tokenResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var (
		prior *model
		held  token.Record
	)
	if !req.State.Raw.IsNull() {
		prior = r.load(ctx, req.State, &resp.Diagnostics)
		held = loadHeld(ctx, req.Private, prior, &resp.Diagnostics)
	}
	if req.Plan.Raw.IsNull() {
		r.checkDestroyPrivileges(ctx, &resp.Diagnostics, prior, held)
		r.checkVolumes(ctx, &resp.Diagnostics, prior, nil)
		return
	}
	config, m := r.load(ctx, req.Config, &resp.Diagnostics), r.load(ctx, req.Plan, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	m.planNames(r.addon, config)
	r.checkVolumes(ctx, &resp.Diagnostics, prior, m)
	if prior != nil && (!prior.UserID.Equal(m.UserID) || !prior.RoleID.Equal(m.RoleID) || !prior.Cluster.Equal(m.Cluster)) {
		// Terraform plans the new one by itself, and never the old one's destruction.
		resp.RequiresReplace = path.Paths{path.Root("user_id"), path.Root("role_id")}
		r.checkReplacement(ctx, &resp.Diagnostics, m, prior, held)
		r.checkDestroyPrivileges(ctx, &resp.Diagnostics, prior, held)
		resp.Diagnostics.Append(resp.Plan.Set(ctx, r.schemaPart(m))...)
		return
	}

	renewal := m.renewal(prior)
	m.TokenID, m.TokenSecret, m.Drift = types.StringUnknown(), types.StringUnknown(), kit.StringList(nil)
	if renewal == token.Keep {
		m.TokenID, m.TokenSecret = prior.TokenID, prior.TokenSecret
	}
	hasWork := renewal != token.Keep || len(prior.Drift.Elements()) > 0
	if prior != nil && !m.Kubernetes.IsNull() && (hasWork || !m.RotationGrace.Equal(prior.RotationGrace)) {
		m.Drift = types.ListUnknown(types.StringType) // The add-on may not take up the token.
	}
	if r.mayCheck(&resp.Diagnostics) {
		err := r.plan(ctx, m, config, prior, held, hasWork || !req.Plan.Raw.Equal(req.State.Raw))
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan "+m.title(), err)...)
	}
	if m.CAPEM = m.CA; !config.CA.IsNull() {
		err := r.Connections.HoldBackFor(ctx, string(r.addon)+" "+m.Cluster.ValueString(), m.planGivenCA(ctx, prior))
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan "+m.title(), err)...)
	}
	m.render(ctx, r.addon)
	resp.Diagnostics.Append(resp.Plan.Set(ctx, r.schemaPart(m))...)
}

func (r *tokenResource) mayCheck(diags *diag.Diagnostics) bool {
	return !diags.HasError() && r.Connected(diags)
}

// plan fills in what only Proxmox can tell, and checks the token if it changes.
func (r *tokenResource) plan(ctx context.Context, m, config, prior *model, held token.Record, changes bool) error {
	if err := r.planPrivileges(ctx, m); err != nil {
		return err
	}
	if changes {
		if err := r.checkPrivileges(ctx, m, prior, held, m.renewal(prior)); err != nil {
			return r.Connections.HoldBack(ctx, err)
		}
	}
	if err := r.planConnection(ctx, m, config, cmp.Or(prior, &model{})); err != nil {
		return r.Connections.HoldBack(ctx, err)
	}
	if changes && r.addon == token.CSI {
		r.warnOfOtherDisks(ctx, r.API, m, r.reachedStorages(ctx, r.API, m))
	}
	if prior != nil && m.narrowsToPool(prior) {
		r.warnOfNodesOutsidePool(ctx, m)
	}
	r.checkNewStorages(ctx, m, prior)
	region, err := r.Connections.Region(ctx)
	if m.Region = types.StringValue(region); errors.Is(err, connection.ErrUnknown) {
		m.Region, err = types.StringUnknown(), nil
	}
	return err
}

func (m *model) planNames(addon token.Addon, config *model) {
	derived := func(given types.String, name func(token.Addon, string) string) types.String {
		switch {
		case !given.IsNull():
			return given
		case m.Cluster.IsUnknown():
			return types.StringUnknown()
		}
		return types.StringValue(name(addon, m.Cluster.ValueString()))
	}
	m.UserID, m.RoleID = derived(config.UserID, token.DefaultUser), derived(config.RoleID, token.DefaultRole)
	m.ID = m.UserID
}

// renewal looks only at the state, so that the plan made again at apply comes out the same.
func (m *model) renewal(prior *model) token.Renewal {
	switch {
	case prior == nil:
		return token.Replace
	case !prior.Rotation.Equal(m.Rotation):
		return token.Rotate
	case prior.TokenSecret.IsNull() || needsNewToken(kit.KnownStrings(prior.Drift.Elements())):
		return token.Replace
	}
	return token.Keep
}

func (r *tokenResource) planPrivileges(ctx context.Context, m *model) error {
	privileges, err := token.Privileges(ctx, r.API, m.spec(r.addon).Scope)
	if m.Privileges = kit.StringSet(privileges); !kit.FullyKnown(ctx, m.Extra, m.Replication) {
		m.Privileges = types.SetUnknown(types.StringType)
	}
	return err
}

// checkPrivileges leaves what depends on an unknown name or path to the plan that is made again at apply.
func (r *tokenResource) checkPrivileges(ctx context.Context, m, prior *model, held token.Record, renewal token.Renewal) error {
	var (
		needs []permission.Need
		err   error
	)
	verb, spec := "create ", m.spec(r.addon)
	settled := kit.FullyKnown(ctx, m.Cluster, m.RoleID, m.Pool, m.Replication, m.Extra, m.Separation, m.ExpiresAt, m.RotationGrace, m.NodeCluster, m.DisksOn) && !m.Storages.IsUnknown()
	switch {
	case m.UserID.IsUnknown(), prior != nil && !settled:
		return nil
	case prior != nil:
		verb = "update "
		needs, err = token.UpdateNeeds(ctx, r.API, spec, held, renewal)
	case settled:
		needs, err = token.CreateNeeds(ctx, r.API, spec)
	default:
		needs = token.AccountNeeds(spec)
	}
	if err != nil {
		return err
	}
	return r.Connections.CheckPrivileges(ctx, verb+m.title(), append(needs, r.Connections.RegionNeeds()...)...)
}

// checkReplacement can judge only the names that are known.
func (r *tokenResource) checkReplacement(ctx context.Context, diags *diag.Diagnostics, m, prior *model, held token.Record) {
	old, spec := prior.spec(r.addon), m.spec(r.addon)
	if m.UserID.IsUnknown() {
		spec.User = old.User
	}
	if r.mayCheck(diags) {
		diags.Append(kit.Diagnose("Cannot plan "+prior.title(), token.CheckReplacement(ctx, r.API, old, held, spec))...)
	}
}

func (r *tokenResource) checkDestroyPrivileges(ctx context.Context, diags *diag.Diagnostics, prior *model, held token.Record) {
	if !r.mayCheck(diags) {
		return
	}
	needs, err := token.DeleteNeeds(ctx, r.API, prior.spec(r.addon), held)
	if err == nil {
		err = r.Connections.CheckPrivileges(ctx, "destroy "+prior.title(), needs...)
	}
	diags.Append(kit.Diagnose("Cannot plan "+prior.title(), err)...)
}

// planURL fills in the default of url. It tells whether that is an address which it chose.
func (r *tokenResource) planURL(ctx context.Context, m, prior *model) (byAddress bool, err error) {
	switch {
	case m.SDN.IsNull():
		m.URL = types.StringValue(r.API.APIURL())
		return false, nil
	case !kit.FullyKnown(ctx, m.SDN):
		m.URL = types.StringUnknown()
		return false, nil
	}
	found, err := m.exits().FindAPI(ctx, r.API, prior.URL.ValueString())
	if proxmox.IsForbidden(err) {
		return false, r.Connections.ExplainForbidden(ctx, "plan "+m.title(), problem.At("url", "Cannot choose a host for the add-on",
			"Listing the hosts' addresses takes Sys.Audit on /. Set url, or grant that privilege."), permission.FindAPIHost.Here())
	} else if err != nil {
		return false, err
	}
	if m.URL = types.StringValue(found.URL); m.URL.Equal(prior.URL) && m.SDN.Equal(prior.SDN) {
		return found.ByAddress, nil
	}
	if len(found.UnreachableHosts) > 0 {
		problem.Warn(ctx, problem.At("url", "The add-on reaches Proxmox only if the host accepts connections from the network's VRF",
			"Guests cannot reach the API of the host by which they leave the network, and there is no other host to use. Run on %s:\n\n"+
				"  echo 'net.ipv4.tcp_l3mdev_accept = 1' > /etc/sysctl.d/90-vrf.conf && sysctl -p /etc/sysctl.d/90-vrf.conf\n\n"+
				"That opens all of the host's TCP services to SDN guests, as far as its firewall allows. Or set url to a reverse proxy on another machine.",
			strings.Join(found.UnreachableHosts, ", ")))
	}
	return found.ByAddress, nil
}

func (m *model) exits() sdn.Exits {
	hosts := kit.Field[types.Set](m.SDN, "exit_hosts")
	return sdn.Exits{Hosts: kit.KnownStrings(hosts.Elements()), Primary: kit.StringField(m.SDN, "primary_exit_host")}
}

// planTrust fills in how the add-on verifies Proxmox: as the provider does, unless the user says
// otherwise. It follows planURL, which says whether it chose a host by its address.
func (r *tokenResource) planTrust(ctx context.Context, m, config, prior *model, byAddress bool) error {
	trust := r.API.Trust()
	if config.Insecure.IsNull() {
		if m.Insecure = types.BoolValue(config.CA.IsNull() && trust.Insecure); config.CA.IsUnknown() && trust.Insecure {
			m.Insecure = types.BoolUnknown()
		}
	}
	if !config.CA.IsNull() {
		return nil
	}
	if m.CA = types.StringUnknown(); m.Insecure.IsUnknown() || m.URL.IsUnknown() {
		return nil
	}
	if m.CA = types.StringNull(); m.Insecure.ValueBool() {
		return nil
	}
	ca, err := token.AddonTLS{
		URL: m.apiURL().ValueString(), ByAddress: byAddress, VerifyRequested: !config.Insecure.IsNull(),
		Unchanged: m.URL.Equal(prior.URL) && m.Insecure.Equal(prior.Insecure), PriorCA: cmp.Or(prior.CAPEM, prior.CA).ValueString(), WasInsecure: prior.Insecure.ValueBool(),
	}.CA(ctx, r.API)
	m.CA = types.StringPointerValue(ca)
	return err
}

// planConnection fills in how the add-on reaches Proxmox. prior is empty for a create.
func (r *tokenResource) planConnection(ctx context.Context, m, config, prior *model) (err error) {
	var byAddress bool
	if config.URL.IsNull() {
		if byAddress, err = r.planURL(ctx, m, prior); err != nil {
			return err
		}
	}
	return r.planTrust(ctx, m, config, prior, byAddress)
}
