package lifecycle

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/provider/kit"
)

// Importable is a resource that can be imported by an id.
type Importable interface {
	Resource
	resource.ResourceWithImportState
}

type identified struct {
	*Tracked
	importer resource.ResourceWithImportState
	keys     []Key
}

var _ resource.ResourceWithIdentity = identified{}

// Identify adds an identity to r, and keeps it to its Proxmox.
// Terraform 1.12 and later can import by it. It is copied from the state after every call, so a
// state that has none gains it at the next refresh. The keys, in order and joined with slashes,
// must make an import id.
func Identify(r Importable, keys ...Key) resource.Resource {
	return identified{Track(r), r, keys}
}

// Metadata lets the identity change, because it only follows the state: a snapshot can lose its
// lowest VM, and a Node's name can be corrected. The framework would refuse such a refresh for good.
func (r identified) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	r.Tracked.Metadata(ctx, req, resp)
	resp.ResourceBehavior.MutableIdentity = true
}

func (r identified) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{}
	for _, key := range r.keys {
		resp.IdentitySchema.Attributes[key.name] = key.attribute()
	}
}

func (r identified) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.Tracked.Create(ctx, req, resp)
	r.record(ctx, resp.State, resp.Identity, &resp.Diagnostics)
}

// Read records the old identity first, since the framework wants one even of a resource that is gone.
func (r identified) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	r.record(ctx, req.State, resp.Identity, &resp.Diagnostics)
	r.Tracked.Read(ctx, req, resp)
	r.record(ctx, resp.State, resp.Identity, &resp.Diagnostics)
}

func (r identified) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.Tracked.Update(ctx, req, resp)
	r.record(ctx, resp.State, resp.Identity, &resp.Diagnostics)
}

func (r identified) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if !r.Embedded().mayImportOrDelete(&resp.Diagnostics) {
		return
	}
	if req.ID == "" && !req.Identity.Raw.IsNull() {
		req.ID = importID(ctx, r.keys, req.Identity, &resp.Diagnostics)
	}
	if r.importer.ImportState(ctx, req, resp); !resp.Diagnostics.HasError() {
		r.recordOrigin(ctx, resp.State, resp.Private, &resp.Diagnostics)
	}
	r.record(ctx, resp.State, resp.Identity, &resp.Diagnostics)
}

// record replaces the identity with the state's, if there is a state.
func (r identified) record(ctx context.Context, state tfsdk.State, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	if state.Raw.IsNull() {
		return
	}
	identity.Raw = tftypes.NewValue(identity.Raw.Type(), nil)
	for _, key := range r.keys {
		if value := key.in(ctx, state, diags); value != nil {
			diags.Append(identity.SetAttribute(ctx, path.Root(key.name), value)...)
		}
	}
}

// Key is one attribute of an identity. Plans show it, so it must be no secret.
type Key struct {
	name, description string
	number, optional  bool
	// source is the attribute in the state that gives the value.
	source string
}

// TextKey copies the string attribute of that name.
func TextKey(name, description string) Key {
	return Key{name: name, description: description, source: name}
}

// NumberKey copies the number attribute of that name.
func NumberKey(name, description string) Key {
	return Key{name: name, description: description, source: name, number: true}
}

// Optional lets an import leave the key out.
func (k Key) Optional() Key {
	k.optional = true
	return k
}

// LowestOf takes a NumberKey from a set of numbers.
func (k Key) LowestOf(set string) Key {
	k.source = set
	return k
}

func (k Key) attribute() identityschema.Attribute {
	if k.number {
		return identityschema.Int64Attribute{Description: k.description, RequiredForImport: !k.optional, OptionalForImport: k.optional}
	}
	return identityschema.StringAttribute{Description: k.description, RequiredForImport: !k.optional, OptionalForImport: k.optional}
}

// in returns nil where the state has no value, as it may not after an error.
func (k Key) in(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) (value attr.Value) {
	if diags.Append(state.GetAttribute(ctx, path.Root(k.source), &value)...); value == nil || value.IsNull() || value.IsUnknown() {
		return nil
	}
	set, isSet := value.(types.Set)
	if !isSet {
		return value
	}
	var numbers []int64
	if diags.Append(set.ElementsAs(ctx, &numbers, false)...); len(numbers) == 0 {
		return nil
	}
	return types.Int64Value(slices.Min(numbers))
}

// importID joins the keys that are given with slashes.
func importID(ctx context.Context, keys []Key, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) string {
	var parts []string
	for _, key := range keys {
		var value attr.Value
		if diags.Append(identity.GetAttribute(ctx, path.Root(key.name), &value)...); value == nil || value.IsNull() {
			continue
		}
		switch value := value.(type) {
		case types.String:
			parts = append(parts, value.ValueString())
		case types.Int64:
			parts = append(parts, strconv.FormatInt(value.ValueInt64(), 10))
		}
	}
	return strings.Join(parts, "/")
}
