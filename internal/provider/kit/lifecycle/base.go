// Package lifecycle does what every call to a resource needs, so that no resource repeats it. It hands
// over the connections, collects warnings, keeps a resource to its Proxmox, and records its identity.
package lifecycle

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
)

// Base is what every resource embeds. It supplies Metadata and Configure.
type Base struct {
	// Connections is nil in MoveState, the one call that the framework makes without Configure.
	Connections *connection.Set
	// API and Nodes are nil without a usable connection to Proxmox.
	API   *proxmox.Client
	Nodes *node.Service

	name         string
	needsProxmox bool
}

// Named takes the type's name without the provider's, such as "pool".
func Named(name string) Base { return Base{name: name} }

// NeedsProxmox is Named for a resource that can do nothing without Proxmox. Once it is tracked, only its
// ModifyPlan is called without API and Nodes, and no create or update starts after a refusal.
func NeedsProxmox(name string) Base { return Base{name: name, needsProxmox: true} }

// Embedded gives the wrapper the Base of any resource.
func (r *Base) Embedded() *Base { return r }

func (r *Base) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + r.name
}

func (r *Base) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.Connections = connection.From(req.ProviderData)
	r.API, _ = r.Connections.Proxmox() // Connected reports the error.
	r.Nodes, _ = r.Connections.Nodes()
}

// Refused reports the errors that the plan has held back, after which no create or update may start. That
// happens at apply too, where depends_on has put off a module's data sources until then.
func (r *Base) Refused(diags *diag.Diagnostics) bool {
	err := r.Connections.HeldBack()
	diags.Append(kit.Diagnose("", err)...)
	return err != nil
}

// Connected tells whether API and Nodes can be used. Settings that are unknown until apply are no
// error, since a plan then skips its checks and a refresh keeps the state.
func (r *Base) Connected(diags *diag.Diagnostics) bool {
	if _, err := r.Connections.Proxmox(); errors.Is(err, connection.ErrUnknown) {
		return false
	}
	return r.requireConnection(diags)
}

func (r *Base) requireConnection(diags *diag.Diagnostics) bool {
	_, err := r.Connections.Proxmox()
	diags.Append(kit.Diagnose("Cannot connect to Proxmox", err)...)
	return err == nil
}

func (r *Base) mayRead(diags *diag.Diagnostics) bool { return !r.needsProxmox || r.Connected(diags) }

func (r *Base) mayImportOrDelete(diags *diag.Diagnostics) bool {
	return !r.needsProxmox || r.requireConnection(diags)
}

func (r *Base) mayChange(diags *diag.Diagnostics) bool {
	return !r.needsProxmox || !r.Refused(diags) && r.requireConnection(diags)
}

// DataSource is what a data source embeds. It supplies Metadata and Configure.
type DataSource struct {
	// Name is the type's name without the provider's, such as "hosts".
	Name        string
	Connections *connection.Set
}

func (d *DataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + d.Name
}

func (d *DataSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.Connections = connection.From(req.ProviderData)
}
