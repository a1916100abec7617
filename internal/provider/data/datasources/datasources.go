// Package datasources holds the data sources that describe Proxmox and the nodes on it.
package datasources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/provider/connection"
)

// connected is the part that every data source has.
type connected struct {
	connections *connection.Set
}

func (c *connected) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	c.connections = connection.From(req.ProviderData)
}

func (c *connected) service(ctx context.Context) (nodes *node.Service, region string, err error) {
	if nodes, err = c.connections.Nodes(); err == nil {
		region, err = c.connections.Region(ctx)
	}
	return nodes, region, err
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func number(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

func flag(description string) schema.Attribute {
	return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
}

func texts(description string) schema.Attribute {
	return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

func byName(description string, attributes map[string]schema.Attribute) schema.Attribute {
	return schema.MapNestedAttribute{Computed: true, MarkdownDescription: description, NestedObject: schema.NestedAttributeObject{Attributes: attributes}}
}

func textOrNull(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
