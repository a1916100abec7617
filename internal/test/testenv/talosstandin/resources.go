package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/objectplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type credentials struct {
	CA          string `tfsdk:"ca_certificate"`
	Certificate string `tfsdk:"client_certificate"`
	Key         string `tfsdk:"client_key"`
}

var (
	credentialTypes = map[string]attr.Type{"ca_certificate": types.StringType, "client_certificate": types.StringType, "client_key": types.StringType}

	required = schema.StringAttribute{Required: true}
	client   = schema.ObjectAttribute{Required: true, AttributeTypes: credentialTypes}
	issued   = schema.ObjectAttribute{
		Computed: true, Sensitive: true, AttributeTypes: credentialTypes, PlanModifiers: []planmodifier.Object{objectplanmodifier.UseStateForUnknown()},
	}
)

// kind is a resource type. As in the Talos provider, only an apply does anything on update.
type kind struct {
	name       string
	attributes map[string]schema.Attribute
	create     func(object) error
	repeats    bool
}

var kinds = []kind{
	{name: "talos_machine_secrets", attributes: map[string]schema.Attribute{
		"talos_version": required, "client_configuration": issued, "machine_secrets": schema.StringAttribute{Computed: true, Sensitive: true},
	}, create: func(o object) error {
		_, err := talosctl(o.ctx, "gen", "secrets", "--output-file", file("secrets.yaml"))
		set(o, "machine_secrets", file("secrets.yaml"))
		set(o, "client_configuration", credentials{})
		return err
	}},
	{name: "talos_machine_bootstrap", attributes: map[string]schema.Attribute{"node": required, "client_configuration": client}, create: func(o object) error {
		return note("bootstrap " + get[string](o, "node"))
	}},
	{name: "talos_cluster_kubeconfig", attributes: map[string]schema.Attribute{
		"node": required, "client_configuration": client, "kubernetes_client_configuration": issued,
	}, create: func(o object) error {
		var admin credentials
		content, err := os.ReadFile(file("admin.json"))
		err = errors.Join(err, json.Unmarshal(content, &admin))
		set(o, "kubernetes_client_configuration", admin)
		return err
	}},
	{name: "talos_machine_configuration_apply", repeats: true, create: apply, attributes: map[string]schema.Attribute{
		"node": required, "client_configuration": client, "apply_mode": required,
		"machine_configuration_input": schema.StringAttribute{Required: true, Sensitive: true},
		"config_patches":              schema.ListAttribute{Optional: true, ElementType: types.StringType},
		"machine_configuration_hash":  schema.StringAttribute{Computed: true},
	}},
}

func apply(o object) error {
	node := get[string](o, "node")
	name := file(node + ".yaml")
	if err := os.WriteFile(name, []byte(get[string](o, "machine_configuration_input")), 0o600); err != nil {
		return err
	}
	config, err := talosctl(o.ctx, append([]string{"machineconfig", "patch", name}, flags("--patch", get[[]string](o, "config_patches"))...)...)
	set(o, "machine_configuration_hash", fmt.Sprintf("%x", sha256.Sum256([]byte(config))))
	if err = errors.Join(err, os.WriteFile(name, []byte(config), 0o600)); err == nil {
		_, err = talosctl(o.ctx, "validate", "--mode", "cloud", "--strict", "--config", name)
	}
	return errors.Join(err, note("apply "+node))
}

// object is a resource's state to be.
type object struct {
	ctx   context.Context
	state *tfsdk.State
	diags *diag.Diagnostics
}

func get[T any](o object, name string) (value T) {
	o.diags.Append(o.state.GetAttribute(o.ctx, path.Root(name), &value)...)
	return value
}

func set[T any](o object, name string, value T) {
	o.diags.Append(o.state.SetAttribute(o.ctx, path.Root(name), value)...)
}

func (k kind) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = k.name
}

func (k kind) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = k.attributes
}

func (k kind) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
	k.run(object{ctx, &resp.State, &resp.Diagnostics})
}

func (k kind) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if resp.State.Raw = req.Plan.Raw; k.repeats {
		k.run(object{ctx, &resp.State, &resp.Diagnostics})
	}
}

func (k kind) run(o object) {
	if err := k.create(o); err != nil {
		o.diags.AddError(k.name+" failed", err.Error())
	}
}

func (kind) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (kind) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
