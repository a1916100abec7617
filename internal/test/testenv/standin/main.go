// Command standin is a provider with bpg's and Telmate's VM resource types and nothing behind them.
// Terraform loads the old provider's schema for a `moved` block, and the peers take minutes to build.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
)

func main() {
	err := providerserver.Serve(context.Background(), func() provider.Provider { return peer{} }, providerserver.ServeOpts{Address: "terraform.local/peer/proxmox"})
	if err != nil {
		log.Fatal(err)
	}
}

type peer struct{}

func (peer) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "proxmox"
}

func (peer) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (peer) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (peer) DataSources(context.Context) []func() datasource.DataSource                        { return nil }

func (peer) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return vm("proxmox_virtual_environment_vm") },
		func() resource.Resource { return vm("proxmox_vm_qemu") },
	}
}

// vm keeps in state what it is given.
type vm string

func (v vm) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = string(v)
}

func (vm) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{"id": schema.StringAttribute{Required: true}, "name": schema.StringAttribute{Required: true}}
}

func (vm) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (vm) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (vm) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}

func (vm) Delete(_ context.Context, _ resource.DeleteRequest, resp *resource.DeleteResponse) {
	resp.Diagnostics.AddError("The peer was asked to destroy its VM", "A moved VM must not be.")
}
