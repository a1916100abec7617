package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type machineConfiguration struct{}

func (machineConfiguration) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "talos_machine_configuration"
}

func (machineConfiguration) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	required := schema.StringAttribute{Required: true}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"cluster_name": required, "cluster_endpoint": required, "machine_type": required, "talos_version": required, "kubernetes_version": required,
		"machine_secrets":       schema.StringAttribute{Required: true, Sensitive: true},
		"config_patches":        schema.ListAttribute{Optional: true, ElementType: types.StringType},
		"machine_configuration": schema.StringAttribute{Computed: true, Sensitive: true},
	}
}

func (machineConfiguration) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	get := func(name string) (value string) {
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(name), &value)...)
		return value
	}
	var patches []string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("config_patches"), &patches)...)
	args := append([]string{
		"gen", "config", get("cluster_name"), get("cluster_endpoint"), "--with-secrets", get("machine_secrets"), "--output-types", get("machine_type"),
		"--talos-version", get("talos_version"), "--kubernetes-version", get("kubernetes_version"), "--with-docs=false", "--with-examples=false", "--output", "-",
	}, flags("--config-patch", patches)...)

	// Every plan reads this, and talosctl is slow to start.
	cache := file(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, args))))
	cached, err := os.ReadFile(cache)
	config := string(cached)
	if err != nil {
		if config, err = talosctl(ctx, args...); err == nil {
			err = os.WriteFile(cache, []byte(config), 0o600)
		}
	}
	if err != nil {
		resp.Diagnostics.AddError("Cannot generate the configuration", err.Error())
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("machine_configuration"), config)...)
}

type clientConfiguration struct{}

func (clientConfiguration) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "talos_client_configuration"
}

func (clientConfiguration) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	addresses := schema.ListAttribute{Optional: true, ElementType: types.StringType}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"cluster_name": schema.StringAttribute{Required: true}, "endpoints": addresses, "nodes": addresses,
		"client_configuration": schema.ObjectAttribute{Required: true, AttributeTypes: credentialTypes},
		"talos_config":         schema.StringAttribute{Computed: true, Sensitive: true},
	}
}

func (clientConfiguration) Read(context.Context, datasource.ReadRequest, *datasource.ReadResponse) {}
