package nodevm

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/pve/placement"
)

// spec converts a configuration, or a state. Unknown values become unset ones.
func (m model) spec() (node.Spec, error) {
	spec := node.Spec{
		Name: m.Name.ValueString(), Template: m.Template.ValueString(),
		LinkedClone: m.LinkedClone.ValueBool(), ID: int(m.VMID.ValueInt64()),
		Hosts: slices.Sorted(slices.Values(texts(m.Hosts))), OvercommitPercent: m.Overcommit.ValueInt64(),
		CloudInit: cloudInit(fieldsOf(m.CloudInit)), WaitFor: node.WaitFor(m.WaitFor.ValueString()),
		Settings: node.Settings{
			Cluster: m.Cluster.ValueString(), ClusterID: m.ClusterID.ValueString(), Role: node.Worker, SpreadGroup: m.SpreadGroup.ValueString(),
			GuestAddress: m.GuestAddress.ValueString(),
			NodeName:     m.NodeName.ValueString(), OwnKubernetes: !m.Kubernetes.IsNull(),
			Cores: int(m.Cores.ValueInt64()), MemoryMiB: int(m.MemoryMiB.ValueInt64()),
			CPUType: m.CPUType.ValueString(), Agent: flag(m.Agent), PCIMappings: texts(m.PCIMappings),
			Layout: node.Layout{DiskMiB: node.MiB(m.DiskGiB.ValueFloat64()), Storage: m.Storage.ValueString()},
			Pool:   m.Pool.ValueString(), Tags: texts(m.Tags), Description: m.Description.ValueStringPointer(),
			StartOnBoot: flag(m.StartOnBoot), Protection: flag(m.Protection),
			Started: m.Started.ValueBool() || flag(m.Started) == nil,
		},
	}
	if m.Role.ValueString() != "" {
		spec.Role = node.Role(m.Role.ValueString())
	}
	if f := fieldsOf(m.VMIDRange); f != nil {
		spec.IDRange = &placement.IDRange{From: f.number("from"), To: f.number("to")}
	}
	if f := fieldsOf(m.Rollout); f != nil {
		spec.Rollout = node.Rollout{
			Reboot: f.flag("reboot"), Rebuild: f.flag("rebuild"), Replace: f.flag("replace"), MaxUnavailable: max(f.number("max_unavailable"), 1),
		}
	}
	if f := fieldsOf(m.Bootstrap); f != nil {
		spec.Bootstrap = node.Bootstrap{
			Distribution: f.text("distribution"), Version: strings.TrimPrefix(f.text("kubernetes_version"), "v"), JoinOnly: f.flag("join_only"),
		}
	}
	if f := fieldsOf(m.DNS); f != nil {
		spec.DNS = &node.DNS{Servers: f.texts("servers"), Search: f.texts("search")}
	}
	for _, element := range m.Networks.Elements() {
		spec.Networks = append(spec.Networks, network(fieldsOf(element)))
	}
	for name, element := range m.DataDisks.Elements() {
		if spec.DataDisks == nil {
			spec.DataDisks = map[string]node.DataDisk{}
		}
		f := fieldsOf(element)
		size, _ := f["size_gib"].(types.Float64)
		spec.DataDisks[name] = node.DataDisk{SizeMiB: node.MiB(size.ValueFloat64()), Storage: f.text("storage")}
	}
	var firewallErr error
	spec.Firewall, firewallErr = firewallPolicy(fieldsOf(m.Firewall))
	err := errors.Join(spec.Normalize(), firewallErr)
	return spec, err
}

func network(f fields) node.Network {
	return node.Network{
		Bridge: f.text("bridge"), VLAN: f.number("vlan"), MTU: f.number("mtu"), MAC: f.text("mac_address"),
		Address: f.text("address"), Gateway: f.text("gateway"), IPv6Address: f.text("ipv6_address"), IPv6Gateway: f.text("ipv6_gateway"),
	}
}

func cloudInit(f fields) node.CloudInit {
	document := func(names ...string) node.Document {
		for _, name := range names {
			if text := f.text(name); text != "" {
				return node.Document{Attribute: "cloud_init." + name, Text: text}
			}
		}
		return node.Document{}
	}
	return node.CloudInit{
		Username: f.text("username"), SSHKeys: f.texts("ssh_keys"),
		UserData: document("user_data", "user_data_wo"), VendorData: document("vendor_data", "vendor_data_wo"),
		NetworkData: document("network_data"), UserDataVolume: f.text("user_data_volume"),
		Delivery: node.Delivery(f.text("delivery")), Storage: f.text("storage"), Revision: f.text("revision"),
		RevisionInputs: f.textsByName("revision_inputs_wo"),
	}
}

// node converts a state.
func (m model) node(record node.Record) node.Node {
	// Drift can put into state what a configuration may not hold, and that must not stop a refresh.
	spec, _ := m.spec()
	claim, key, _ := strings.Cut(m.Claim.ValueString(), ".")
	record.Key = key
	n := node.Node{
		Spec: spec, Record: record,
		Identity: node.Identity{ID: spec.ID, UUID: m.UUID.ValueString(), Claim: claim},
		Host:     m.Host.ValueString(), InstanceType: m.InstanceType.ValueString(),
		IPv4: m.IPv4Address.ValueString(), IPv6: m.IPv6Address.ValueString(),
		MACs: texts(m.MACAddresses), Pending: texts(m.Pending), FirewallRules: texts(m.FirewallRules),
	}
	n.Recover(m.Outdated.ValueBool())
	return n
}
