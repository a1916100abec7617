// Package hosts is the data source pve_hosts.
package hosts

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
	"terraform-provider-pve/internal/pve/inventory"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "hosts"}} }

type model struct {
	Region      string               `tfsdk:"region"`
	Version     string               `tfsdk:"version"`
	Release     string               `tfsdk:"release"`
	OnlineHosts []string             `tfsdk:"online_hosts"`
	Hosts       map[string]hostModel `tfsdk:"hosts"`
}

type hostModel struct {
	Online             bool                    `tfsdk:"online"`
	CPUs               int                     `tfsdk:"cpus"`
	MemoryMiB          int64                   `tfsdk:"memory_mib"`
	CommittedMemoryMiB int64                   `tfsdk:"committed_memory_mib"`
	Storages           map[string]storageModel `tfsdk:"storages"`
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

func (d *source) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	m, err := d.read(ctx)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot read the hosts", err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (d *source) read(ctx context.Context) (model, error) {
	nodes, region, err := d.Connections.NodesInRegion(ctx)
	if err = d.Connections.HoldBack(ctx, err); err != nil {
		return model{}, err
	}
	hosts, version, err := nodes.Inventory.Hosts(ctx)
	numbers := strings.Split(version, ".")
	m := model{
		Region: region, Version: version, Release: strings.Join(numbers[:min(len(numbers), 2)], "."),
		OnlineHosts: []string{}, Hosts: map[string]hostModel{},
	}
	for _, host := range hosts {
		m.Hosts[host.Name] = hostOf(host)
		if host.Online {
			m.OnlineHosts = append(m.OnlineHosts, host.Name)
		}
	}
	return m, err
}

func hostOf(host inventory.HostCapacity) hostModel {
	m := hostModel{host.Online, host.CPUs, host.MemoryMiB, host.CommittedMiB, map[string]storageModel{}}
	for _, s := range host.Storages {
		m.Storages[s.Name] = storageModel{s.Type, s.Content, s.Shared, s.Available, s.TotalMiB >> 10, (s.TotalMiB - s.UsedMiB) >> 10}
	}
	return m
}
