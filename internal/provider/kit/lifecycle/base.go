// Package lifecycle does what every call to a resource needs, so that no resource repeats it. It hands
// over the connections, collects warnings, keeps a resource to its Proxmox, and records its identity.
package lifecycle

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
)

// Base supplies Metadata and Configure.
type Base struct {
	// Connections is nil, which is usable, until the provider is configured.
	Connections *connection.Set

	name string
}

// Named takes the type's name without the provider's, such as "pool".
func Named(name string) Base { return Base{name: name} }

func (r *Base) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + r.name
}

func (r *Base) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.Connections = connection.From(req.ProviderData)
}

// Refused is the first step of a create or an update whose plan may have held an error back. That
// happens at apply too, where depends_on has put off a module's data sources until then.
func (r *Base) Refused(diags *diag.Diagnostics) bool {
	err := r.Connections.HeldBack()
	diags.Append(kit.Diagnose("", err)...)
	return err != nil
}

// Step is some work against Proxmox.
type Step func(context.Context, *proxmox.Client) error

// Run takes a step, and reports its warnings and its error. The summary heads an error that has none.
func (r *Base) Run(ctx context.Context, diags *diag.Diagnostics, summary string, step Step) {
	ctx, report := kit.CollectWarnings(ctx, diags)
	defer report()
	api, err := r.Connections.Proxmox()
	if err == nil {
		err = step(ctx, api)
	}
	diags.Append(kit.Diagnose(summary, err)...)
}
