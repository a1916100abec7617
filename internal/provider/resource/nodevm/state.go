package nodevm

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
)

type model struct {
	Cluster      types.String `tfsdk:"cluster"`
	GuestAddress types.String `tfsdk:"guest_address"`
	ClusterID    types.String `tfsdk:"cluster_id"`
	Name         types.String `tfsdk:"name"`
	NodeName     types.String `tfsdk:"node_name"`
	Role         types.String `tfsdk:"role"`
	Template     types.String `tfsdk:"template"`
	LinkedClone  types.Bool   `tfsdk:"linked_clone"`
	VMID         types.Int64  `tfsdk:"vm_id"`
	VMIDRange    types.Object `tfsdk:"vm_id_range"`

	Hosts       types.Set    `tfsdk:"hosts"`
	SpreadGroup types.String `tfsdk:"spread_group"`
	Overcommit  types.Int64  `tfsdk:"memory_overcommit_percent"`
	Pool        types.String `tfsdk:"pool"`

	DiskGiB   types.Float64 `tfsdk:"disk_gib"`
	Storage   types.String  `tfsdk:"storage"`
	DataDisks types.Map     `tfsdk:"data_disks"`
	Networks  types.List    `tfsdk:"networks"`
	DNS       types.Object  `tfsdk:"dns"`
	CloudInit types.Object  `tfsdk:"cloud_init"`
	Bootstrap types.Object  `tfsdk:"bootstrap"`

	Labels      types.Map  `tfsdk:"labels"`
	Taints      types.List `tfsdk:"taints"`
	Schedulable types.Bool `tfsdk:"schedulable"`

	Description types.String `tfsdk:"description"`
	Started     types.Bool   `tfsdk:"started"`
	WaitFor     types.String `tfsdk:"wait_for"`

	Kubernetes types.Object   `tfsdk:"kubernetes"`
	Drain      types.Object   `tfsdk:"drain"`
	Etcd       types.Object   `tfsdk:"etcd"`
	Rollout    types.Object   `tfsdk:"rollout"`
	Timeouts   timeouts.Value `tfsdk:"timeouts"`

	Firewall      types.Object `tfsdk:"firewall"`
	FirewallRules types.List   `tfsdk:"firewall_rules"`

	attributeModel
	computed
}

// computed are the attributes that only the provider sets.
type computed struct {
	ID           types.String `tfsdk:"id"`
	UUID         types.String `tfsdk:"uuid"`
	Claim        types.String `tfsdk:"claim"`
	Host         types.String `tfsdk:"host"`
	Region       types.String `tfsdk:"region"`
	ProviderID   types.String `tfsdk:"provider_id"`
	InstanceType types.String `tfsdk:"instance_type"`
	IPv4Address  types.String `tfsdk:"ipv4_address"`
	IPv6Address  types.String `tfsdk:"ipv6_address"`
	MACAddresses types.List   `tfsdk:"mac_addresses"`
	Pending      types.List   `tfsdk:"pending_changes"`
	Outdated     types.Bool   `tfsdk:"outdated"`

	OutdatedReason    types.String `tfsdk:"outdated_reason"`
	KubernetesVersion types.String `tfsdk:"kubernetes_version"`
}

func computedOf(n *state.Node, region string) computed {
	return computed{
		ID: types.StringValue(strconv.Itoa(n.ID)), UUID: types.StringValue(n.UUID), Claim: types.StringValue(n.Claim + "." + n.Record.Key),
		Host: types.StringValue(n.Host), Region: types.StringValue(region), ProviderID: types.StringValue(addons.ProviderID(region, n.ID)),
		InstanceType: types.StringValue(n.InstanceType), IPv4Address: kit.StringOrNull(n.IPv4), IPv6Address: kit.StringOrNull(n.IPv6),
		MACAddresses: kit.StringList(n.MACs), Pending: kit.StringList(n.Pending), Outdated: types.BoolValue(n.Outdated()),
		OutdatedReason: kit.StringOrNull(n.OutdatedReason()), KubernetesVersion: kit.StringOrNull(n.Record.Version),
	}
}

// applied fills in what the plan left unknown. What it promised stands, even if the VM has since
// moved: the next refresh tells.
func (m model) applied(n *state.Node, region string) model {
	found := computedOf(n, region)
	kit.FillUnknown(&m.VMID, types.Int64Value(int64(n.ID)))
	m.fillComputed(n.Spec.Attributes)
	kit.FillUnknown(&m.DiskGiB, types.Float64Value(spec.GiB(n.Spec.DiskMiB)))
	kit.FillUnknown(&m.Storage, types.StringValue(n.Spec.Storage))
	kit.FillUnknown(&m.ID, found.ID)
	kit.FillUnknown(&m.UUID, found.UUID)
	kit.FillUnknown(&m.Claim, found.Claim)
	kit.FillUnknown(&m.Host, found.Host)
	kit.FillUnknown(&m.Region, found.Region)
	kit.FillUnknown(&m.ProviderID, found.ProviderID)
	kit.FillUnknown(&m.InstanceType, found.InstanceType)
	kit.FillUnknown(&m.IPv4Address, found.IPv4Address)
	kit.FillUnknown(&m.IPv6Address, found.IPv6Address)
	kit.FillUnknown(&m.MACAddresses, found.MACAddresses)
	kit.FillUnknown(&m.Pending, found.Pending)
	kit.FillUnknown(&m.Outdated, found.Outdated)
	kit.FillUnknown(&m.OutdatedReason, found.OutdatedReason)
	kit.FillUnknown(&m.KubernetesVersion, found.KubernetesVersion)
	kit.FillUnknown(&m.FirewallRules, firewallRulesValue(n.Spec.Firewall.Lines()))
	return m
}

// afterFailedRoll is the state after a roll that failed: the settings are applied, and the facts say what
// is still to do.
func (m model) afterFailedRoll(n *state.Node, region string) model {
	m.computed = computedOf(n, region)
	return m.applied(n, region)
}

// refreshed changes an attribute only where its meaning has, so that the user's spelling stays.
func (m model) refreshed(ctx context.Context, was spec.Node, n *state.Node, region string) model {
	now, outdated, reason := n.Spec, m.Outdated, m.OutdatedReason
	m.computed = computedOf(n, region)
	m.Outdated, m.OutdatedReason = types.BoolValue(outdated.ValueBool()), reason // Only a configuration can change them.

	if m.Role.IsNull() { // It is being imported.
		m.Name, m.Cluster, m.Role = types.StringValue(now.Name), kit.StringOrNull(now.Cluster), types.StringValue(string(now.Role))
		m.ClusterID = kit.StringOrNull(now.ClusterID)
	}
	m.refresh(was.Attributes, now.Attributes)
	m.Storage, m.Started = types.StringValue(now.Storage), types.BoolValue(now.Started)
	m.Pool, m.FirewallRules = kit.StringOrNull(now.Pool), firewallRulesValue(n.FirewallRules)
	if now.DiskMiB != was.DiskMiB {
		m.DiskGiB = types.Float64Value(spec.GiB(now.DiskMiB))
	}
	if !reflect.DeepEqual(now.Description, was.Description) {
		m.Description = types.StringPointerValue(now.Description)
	}
	if !maps.Equal(now.Metadata.Labels, was.Metadata.Labels) {
		m.Labels = kit.StringMap(now.Metadata.Labels)
	}
	if !slices.Equal(now.Metadata.Taints, was.Metadata.Taints) {
		m.Taints = kit.StringList(distro.TaintStrings(now.Metadata.Taints))
	}
	if !slices.Equal(now.Networks, was.Networks) {
		m.Networks = networksValue(m.Networks.ElementType(ctx), now.Networks)
	}
	if !maps.Equal(now.DataDisks, was.DataDisks) {
		m.DataDisks = dataDisksValue(m.DataDisks.ElementType(ctx), now.DataDisks)
	}
	return m
}

func networksValue(element attr.Type, networks []spec.Network) types.List {
	values := make([]attr.Value, len(networks))
	for i, n := range networks {
		address := types.StringValue(n.Address)
		switch n.Address {
		case "":
			address = types.StringValue("none")
		case "dhcp":
			address = types.StringNull()
		}
		defaultRoute := types.BoolNull()
		if n.NoDefaultRoute {
			defaultRoute = types.BoolValue(false)
		}
		values[i] = object(element, fields{
			"default_route": defaultRoute,
			"bridge":        kit.StringOrNull(n.Bridge), "vlan": kit.NumberOrNull(n.VLAN), "mtu": kit.NumberOrNull(n.MTU), "mac_address": kit.StringOrNull(n.MAC),
			"address": address, "gateway": kit.StringOrNull(n.Gateway), "ipv6_address": kit.StringOrNull(n.IPv6Address), "ipv6_gateway": kit.StringOrNull(n.IPv6Gateway),
		})
	}
	return types.ListValueMust(element, values)
}

func dataDisksValue(element attr.Type, disks map[string]spec.DataDisk) types.Map {
	values := map[string]attr.Value{}
	for name, disk := range disks {
		values[name] = object(element, fields{
			"size_gib": types.Float64Value(spec.GiB(disk.SizeMiB)), "storage": kit.StringOrNull(disk.Storage),
			"mount_path": kit.StringOrNull(disk.MountPath), "fstype": kit.StringOrNull(disk.FSType),
		})
	}
	return types.MapValueMust(element, values)
}

func object(objectType attr.Type, f fields) types.Object {
	return types.ObjectValueMust(objectType.(types.ObjectType).AttrTypes, f)
}
