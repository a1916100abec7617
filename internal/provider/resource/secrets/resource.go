// Package secrets is the resource pve_k8s_secrets.
package secrets

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type secretsResource struct{ lifecycle.Base }

var (
	_ resource.ResourceWithValidateConfig = (*secretsResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*secretsResource)(nil)
	_ resource.ResourceWithImportState    = (*secretsResource)(nil)
)

func New() resource.Resource { return &secretsResource{lifecycle.Named("k8s_secrets")} }

func (r *secretsResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var m, config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	b, err := m.wanted(ctx, pki.Bundle{}, nil)
	if err == nil {
		err = r.checkNotRunning(ctx, config.affectedNodes())
	}
	if err == nil {
		b, err = all.FillBundle(b, time.Now())
	}
	if err == nil {
		err = m.issue(b)
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot create the secrets", err)...); err == nil {
		b.WarnOfExpiry(ctx, time.Now())
		m.setBundle(b)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Read renews the client certificates. As a planned update, a renewal would leave the kubeconfig
// unknown to nodes and providers, and put off until apply every data source that reads the bundle.
// A plan carries its refreshed state, so the apply uses these very certificates.
func (*secretsResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	b, err := all.ParseBundle(m.Bundle.ValueString())
	if err == nil && b.RenewalDue(m.clients(), time.Now(), m.lifetime()) {
		resp.Diagnostics.AddWarning("The client certificates of cluster "+b.Cluster+" are being renewed",
			"The present ones are valid until "+m.clients().Expiry().Format(time.DateOnly)+". An apply stores the new ones and restarts nothing; "+
				"then replace your copies of the kubeconfig. A node is destroyed with the credentials last applied to it, "+
				"so if that date has passed, apply once before you remove any.")
		err = m.issue(b)
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot read the secrets", err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Update finds all but new client certificates in the plan, which is made again once every input is known.
func (*secretsResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	b, err := all.ParseBundle(m.Bundle.ValueString())
	if err == nil && m.Kubeconfig.IsUnknown() {
		err = m.issue(b)
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the secrets", err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// Delete only stops a replacement that Create would refuse: the secrets exist only in the state.
func (r *secretsResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	successor := kit.LoadPrivate[affectedNodes](ctx, req.Private, successorKey, &resp.Diagnostics)
	resp.Diagnostics.Append(kit.Diagnose("Cannot replace the secrets", r.checkNotRunning(ctx, successor))...)
}

// ImportState takes a file, because an id is printed and lands in the shell's history.
// A file's path says nothing lasting about the secrets, so they have no identity.
func (*secretsResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	b, err := readBundle(req.ID)
	if err != nil {
		resp.Diagnostics.AddError("Cannot import the secrets", "The id must be the path of a readable file that holds a saved bundle: "+err.Error()+
			". For a cluster that was made in another way, give its CAs and tokens as arguments instead.")
		return
	}
	m := imported(b)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot import the secrets", m.issue(b))...); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func readBundle(path string) (pki.Bundle, error) {
	const limitMiB = 1
	text, err := textfile.Read(path, limitMiB)
	if err != nil {
		return pki.Bundle{}, err
	}
	return all.ParseBundle(text)
}
