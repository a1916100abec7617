// Package hosts is the data source pve_hosts.
package hosts

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/inventory"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "hosts"}} }

type model struct {
	Networks    []networkModel       `tfsdk:"networks"`
	Region      string               `tfsdk:"region"`
	Version     string               `tfsdk:"version"`
	Release     string               `tfsdk:"release"`
	OnlineHosts []string             `tfsdk:"online_hosts"`
	Hosts       map[string]hostModel `tfsdk:"hosts"`
}

type networkModel struct {
	Bridge string `tfsdk:"bridge"`
	VLAN   *int   `tfsdk:"vlan"`
	MTU    *int   `tfsdk:"mtu"`
}

type hostModel struct {
	Online             bool                    `tfsdk:"online"`
	CPUs               int                     `tfsdk:"cpus"`
	MemoryMiB          int64                   `tfsdk:"memory_mib"`
	CommittedMemoryMiB int64                   `tfsdk:"committed_memory_mib"`
	Storages           map[string]storageModel `tfsdk:"storages"`
	HasNetworks        bool                    `tfsdk:"has_networks"`
}

type storageModel struct {
	Type      string   `tfsdk:"type"`
	Content   []string `tfsdk:"content"`
	Shared    bool     `tfsdk:"shared"`
	Available bool     `tfsdk:"available"`
	SizeGiB   int64    `tfsdk:"size_gib"`
	FreeGiB   int64    `tfsdk:"free_gib"`
}

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The Proxmox hosts with their capacity and storages, as far as the credentials may audit them. The figures lag by up to ten seconds.",
		Attributes: map[string]schema.Attribute{
			"networks": kit.Optional.ObjectList("The NICs that `has_networks` is about. With any, each host is asked for its bridges. Default: none.", kit.Attributes{
				"bridge": kit.Required.String("A bridge or a VNet."),
				"vlan":   kit.Optional.Int64("The VLAN tag. Default: none."),
				"mtu":    kit.Optional.Int64("The MTU in bytes. Default: any."),
			}, listvalidator.NoNullValues()),
			"region":  kit.Computed.String("The provider's region."),
			"version": kit.Computed.String("The Proxmox VE version of the host that answers, as in `9.2.11`."),
			"release": kit.Computed.String("Its first two numbers, as in `9.2`."),
			"online_hosts": kit.Computed.StringList("The names of the hosts that are up, sorted. Do not pass it as a node's `hosts`: " +
				"placement skips hosts that are down by itself, and dropping a node's host from that list asks for its replacement."),
			"hosts": kit.Computed.ObjectMap("Every host, by name.", kit.Attributes{
				"online":               kit.Computed.Bool("Whether it is up."),
				"cpus":                 kit.Computed.Int64("Its logical CPUs, or 0 without `Sys.Audit`."),
				"memory_mib":           kit.Computed.Int64("Its memory in MiB, or 0 without `Sys.Audit`."),
				"committed_memory_mib": kit.Computed.Int64("The configured memory of its guests in MiB, running or not, as placement counts it."),
				"has_networks":         kit.Computed.Bool("False if it is up, and lacks the bridge, the VLAN or the MTU of one of `networks` that another host has."),
				"storages": kit.Computed.ObjectMap("Its storages, by name.", kit.Attributes{
					"type":      kit.Computed.String("The kind, such as `lvmthin` or `rbd`."),
					"content":   kit.Computed.StringList("The content types that it takes, sorted."),
					"shared":    kit.Computed.Bool("Whether all hosts see the same volumes."),
					"available": kit.Computed.Bool("Whether it is up on this host."),
					"size_gib":  kit.Computed.Int64("Its size in whole GiB."),
					"free_gib":  kit.Computed.Int64("What is not used, in whole GiB."),
				}),
			}),
		},
	}
}

func (d *source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var networks []networkModel
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("networks"), &networks)...); resp.Diagnostics.HasError() {
		return
	}
	m, err := d.read(ctx, networks)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot read the hosts", err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (d *source) read(ctx context.Context, networks []networkModel) (model, error) {
	nodes, region, err := d.Connections.NodesInRegion(ctx)
	if err = d.Connections.HoldBack(ctx, err); err != nil {
		return model{}, err
	}
	lacking, err := schedule.HostsLacking(ctx, nodes.Inventory, lists.Map(networks, func(n networkModel) spec.Network {
		return spec.Network{Bridge: n.Bridge, VLAN: ptr.Deref(n.VLAN, 0), MTU: ptr.Deref(n.MTU, 0)}
	}))
	if err != nil {
		return model{}, err
	}
	hosts, version, err := nodes.Inventory.Hosts(ctx)
	numbers := strings.Split(version, ".")
	m := model{
		Networks: networks, Region: region, Version: version, Release: strings.Join(numbers[:min(len(numbers), 2)], "."),
		OnlineHosts: []string{}, Hosts: map[string]hostModel{},
	}
	for _, host := range hosts {
		m.Hosts[host.Name] = hostOf(host, !slices.Contains(lacking, host.Name))
		if host.Online {
			m.OnlineHosts = append(m.OnlineHosts, host.Name)
		}
	}
	return m, err
}

func hostOf(host inventory.HostCapacity, hasNetworks bool) hostModel {
	m := hostModel{host.Online, host.CPUs, host.MemoryMiB, host.CommittedMiB, map[string]storageModel{}, hasNetworks}
	for _, s := range host.Storages {
		m.Storages[s.Name] = storageModel{s.Type, s.Content, s.Shared, s.Available, s.TotalMiB >> 10, (s.TotalMiB - s.UsedMiB) >> 10}
	}
	return m
}
