package lifecycle

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform-provider-pve/internal/provider/connection"
)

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
