// Package k8snodes is the data source pve_k8s_nodes.
package k8snodes

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/mark"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "k8s_nodes"}} }

type model struct {
	Cluster     string               `tfsdk:"cluster"`
	Nodes       map[string]nodeModel `tfsdk:"nodes"`
	SharedHosts map[string][]string  `tfsdk:"control_planes_sharing_a_host"`
}

type nodeModel struct {
	VMID        int          `tfsdk:"vm_id"`
	UUID        types.String `tfsdk:"uuid"`
	Host        string       `tfsdk:"host"`
	Role        string       `tfsdk:"role"`
	Running     bool         `tfsdk:"running"`
	ProviderID  string       `tfsdk:"provider_id"`
	IPv4Address types.String `tfsdk:"ipv4_address"`
	IPv6Address types.String `tfsdk:"ipv6_address"`
	Pending     []string     `tfsdk:"pending_changes"`
}

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A cluster's node VMs, found by their marks, whichever state they are in. It reads every visible VM's configuration. " +
			"VMs on a host that is down cannot be read, and are left out with a warning.",
		Attributes: map[string]schema.Attribute{
			"cluster": kit.Required.String("The `cluster` of the node VMs."),
			"nodes": kit.Computed.ObjectMap("The nodes, by name.", kit.Attributes{
				"vm_id":           kit.Computed.Int64("The VM's id."),
				"uuid":            kit.Computed.String("Its SMBIOS UUID."),
				"host":            kit.Computed.String("The host that it is on."),
				"role":            kit.Computed.String("`control-plane` or `worker`."),
				"running":         kit.Computed.Bool("Whether it runs."),
				"provider_id":     kit.Computed.String("`proxmox://REGION/VM_ID`, as the Proxmox CCM writes it."),
				"ipv4_address":    kit.Computed.String("Its static IPv4 address, else null: no guest agent is asked."),
				"ipv6_address":    kit.Computed.String("Its static IPv6 address, else null."),
				"pending_changes": kit.Computed.StringList("What Proxmox holds back until a restart."),
			}),
			"control_planes_sharing_a_host": kit.Computed.Map(types.ListType{ElemType: types.StringType}, "The names of the control planes on each host that has "+
				"more than one. Empty when they are all apart."),
		},
	}
}

func (d *source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var cluster string
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("cluster"), &cluster)...); resp.Diagnostics.HasError() {
		return
	}
	m, err := d.read(ctx, cluster)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot read the nodes of "+cluster, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (d *source) read(ctx context.Context, cluster string) (model, error) {
	nodes, region, err := d.Connections.NodesInRegion(ctx)
	if err != nil {
		return model{}, err
	}
	members, unread, err := nodes.Members.List(ctx, mark.Cluster{Name: cluster})
	for _, guest := range unread {
		problem.Warn(ctx, problem.New("Nodes of "+cluster+" on "+guest.Host+" are not listed", "The host is down, so its VMs' marks cannot be read."))
	}
	m := model{Cluster: cluster, Nodes: map[string]nodeModel{}, SharedHosts: map[string][]string{}}
	for _, n := range members {
		m.Nodes[n.Name] = nodeModel{
			n.ID, kit.StringOrNull(n.UUID), n.Host, string(n.Role), n.Running, addons.ProviderID(region, n.ID), kit.StringOrNull(n.IPv4), kit.StringOrNull(n.IPv6), n.Pending,
		}
		if n.Role == mark.ControlPlane {
			m.SharedHosts[n.Host] = append(m.SharedHosts[n.Host], n.Name)
			slices.Sort(m.SharedHosts[n.Host])
		}
	}
	maps.DeleteFunc(m.SharedHosts, func(_ string, names []string) bool { return len(names) < 2 })
	return m, err
}
