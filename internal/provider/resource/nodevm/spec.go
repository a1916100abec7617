package nodevm

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/nodemeta"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/vm"
)

// spec converts a configuration, or a state. Unknown values become unset ones.
func (m model) spec() (spec.Node, error) {
	desired := spec.Node{
		Name: m.Name.ValueString(), Template: m.Template.ValueString(),
		LinkedClone: m.LinkedClone.ValueBool(), ID: int(m.VMID.ValueInt64()),
		Hosts: slices.Sorted(slices.Values(texts(m.Hosts))), OvercommitPercent: m.Overcommit.ValueInt64(),
		CloudInit: cloudInit(fieldsOf(m.CloudInit)), WaitFor: spec.WaitFor(m.WaitFor.ValueString()),
		Settings: spec.Settings{
			Cluster: m.Cluster.ValueString(), ClusterID: m.ClusterID.ValueString(), Role: mark.Worker, SpreadGroup: m.SpreadGroup.ValueString(),
			GuestAddress: m.GuestAddress.ValueString(),
			NodeName:     m.NodeName.ValueString(), OwnKubernetes: !m.Kubernetes.IsNull(),
			Attributes: m.attributes(),
			Layout:     spec.Layout{DiskMiB: spec.MiB(m.DiskGiB.ValueFloat64()), Storage: m.Storage.ValueString()},
			Pool:       m.Pool.ValueString(), Description: m.Description.ValueStringPointer(),
			Started: m.Started.ValueBool() || flag(m.Started) == nil,
		},
	}
	if m.Role.ValueString() != "" {
		desired.Role = mark.Role(m.Role.ValueString())
	}
	if f := fieldsOf(m.VMIDRange); f != nil {
		desired.IDRange = &placement.IDRange{From: f.number("from"), To: f.number("to")}
	}
	if f := fieldsOf(m.Rollout); f != nil {
		desired.Rollout = spec.Rollout{
			Reboot: f.flag("reboot"), Rebuild: f.flag("rebuild"), Replace: f.flag("replace"), MaxUnavailable: max(f.number("max_unavailable"), 1),
		}
	}
	held := types.BoolValue(false).Equal(fieldsOf(m.Rollout)["upgrade"])
	desired.Rollout.Upgrade, desired.Rollout.HoldVersion = !held, held
	if f := fieldsOf(m.Bootstrap); f != nil {
		desired.Bootstrap = spec.Bootstrap{
			Distribution: f.text("distribution"), Version: strings.TrimPrefix(f.text("kubernetes_version"), "v"), JoinOnly: f.flag("join_only"),
		}
	}
	if f := fieldsOf(m.DNS); f != nil {
		desired.DNS = &spec.DNS{Servers: f.texts("servers"), Search: f.texts("search")}
	}
	for _, element := range m.Networks.Elements() {
		desired.Networks = append(desired.Networks, network(fieldsOf(element)))
	}
	for name, element := range m.DataDisks.Elements() {
		if desired.DataDisks == nil {
			desired.DataDisks = map[string]spec.DataDisk{}
		}
		f := fieldsOf(element)
		size, _ := f["size_gib"].(types.Float64)
		desired.DataDisks[name] = spec.DataDisk{SizeMiB: spec.MiB(size.ValueFloat64()), Storage: f.text("storage"), MountPath: f.text("mount_path"), FSType: f.text("fstype")}
	}
	desired.LayoutUndecided = hasUnknown(m.DataDisks, slices.Collect(maps.Values(m.DataDisks.Elements())), "mount_path") ||
		hasUnknown(m.Networks, m.Networks.Elements(), "default_route", "ipv6_address")
	for i, n := range desired.Networks {
		desired.LayoutUndecided = desired.LayoutUndecided || n.NoDefaultRoute && hasUnknown(m.Networks, m.Networks.Elements()[i:i+1], "address", "mtu")
	}
	var metadataErr, firewallErr error
	desired.Metadata, metadataErr = m.metadata()
	desired.Firewall, firewallErr = firewallPolicy(fieldsOf(m.Firewall))
	err := errors.Join(desired.Normalize(), metadataErr, firewallErr)
	return desired, err
}

// hasUnknown tells whether a collection of objects is unknown, or one of them, or one of these members.
func hasUnknown(collection attr.Value, objects []attr.Value, members ...string) bool {
	return collection.IsUnknown() || slices.ContainsFunc(objects, func(object attr.Value) bool {
		f := fieldsOf(object)
		return object.IsUnknown() || f != nil && slices.ContainsFunc(members, func(name string) bool { return f[name].IsUnknown() })
	})
}

func (m model) metadata() (metadata nodemeta.Metadata, err error) {
	metadata.Schedulable = flag(m.Schedulable)
	if kit.IsSet(m.Labels) {
		metadata.Labels = map[string]string{}
		maps.Copy(metadata.Labels, kit.KnownStringMap(m.Labels))
	}
	if kit.IsSet(m.Taints) && !slices.ContainsFunc(m.Taints.Elements(), attr.Value.IsUnknown) {
		metadata.Taints, err = distro.ParseTaints(texts(m.Taints))
	}
	for _, key := range slices.Sorted(maps.Keys(metadata.Labels)) {
		err = errors.Join(err, distro.CheckLabel(key, metadata.Labels[key]))
		if distro.IsKubeletLabel(key) {
			err = errors.Join(err, problem.At(distro.LabelAttribute(key), "The label is the kubelet's own", "Every node has it already, and pods and volumes are placed by it. Remove it."))
		}
	}
	if metadata.Schedulable != nil && !m.Role.IsUnknown() && m.Role.ValueString() != string(mark.ControlPlane) {
		err = errors.Join(err, problem.At("schedulable", "Only a control plane takes schedulable", "To keep pods off a worker, give it a taint."))
	}
	return metadata, err
}

func network(f fields) spec.Network {
	return spec.Network{
		Bridge: f.text("bridge"), VLAN: f.number("vlan"), MTU: f.number("mtu"), MAC: f.text("mac_address"),
		Address: f.text("address"), Gateway: f.text("gateway"), IPv6Address: f.text("ipv6_address"), IPv6Gateway: f.text("ipv6_gateway"),
		NoDefaultRoute: types.BoolValue(false).Equal(f["default_route"]),
	}
}

func cloudInit(f fields) spec.CloudInit {
	document := func(names ...string) spec.Document {
		for _, name := range names {
			if text := f.text(name); text != "" {
				return spec.Document{Attribute: "cloud_init." + name, Text: text}
			}
		}
		return spec.Document{}
	}
	return spec.CloudInit{
		Username: f.text("username"), SSHKeys: f.texts("ssh_keys"),
		UserData: document("user_data", "user_data_wo"), VendorData: document("vendor_data", "vendor_data_wo"),
		NetworkData: document("network_data"), UserDataVolume: f.text("user_data_volume"),
		Delivery: spec.Delivery(f.text("delivery")), Storage: f.text("storage"), Revision: f.text("revision"),
		RevisionInputs: f.textsByName("revision_inputs_wo"),
	}
}

// node converts a state.
func (m model) node(record state.Record) state.Node {
	// Drift can put into state what a configuration may not hold, and that must not stop a refresh.
	desired, _ := m.spec()
	claim, key, _ := strings.Cut(m.Claim.ValueString(), ".")
	record.Key = key
	n := state.Node{
		Spec: desired, Record: record,
		Identity: vm.Identity{ID: desired.ID, UUID: m.UUID.ValueString(), Claim: claim},
		Host:     m.Host.ValueString(), InstanceType: m.InstanceType.ValueString(),
		IPv4: m.IPv4Address.ValueString(), IPv6: m.IPv6Address.ValueString(),
		MACs: texts(m.MACAddresses), Pending: texts(m.Pending), FirewallRules: texts(m.FirewallRules),
	}
	n.Recover(m.Outdated.ValueBool(), m.OutdatedReason.ValueString(), m.KubernetesVersion.ValueString())
	return n
}

// fields are a nested object's attributes. They are nil, and all unset, for a null or unknown one.
type fields map[string]attr.Value

func fieldsOf(value attr.Value) fields {
	if object, ok := value.(types.Object); ok && kit.IsSet(object) {
		return object.Attributes()
	}
	return nil
}

func (f fields) text(name string) string { return kit.StringOf(f[name]) }

func (f fields) number(name string) int {
	value, _ := f[name].(types.Int64)
	return int(value.ValueInt64())
}

func (f fields) flag(name string) bool {
	value, _ := f[name].(types.Bool)
	return value.ValueBool()
}

func (f fields) texts(name string) []string {
	value, _ := f[name].(types.List)
	return texts(value)
}

// textsByName leaves out what is null or unknown.
func (f fields) textsByName(name string) map[string]string {
	value, _ := f[name].(types.Map)
	return kit.KnownStringMap(value)
}

type collection interface {
	attr.Value
	Elements() []attr.Value
}

// texts is nil for a null or unknown collection, and empty for an empty one.
func texts(c collection) []string {
	if !kit.IsSet(c) {
		return nil
	}
	return append([]string{}, kit.Strings(c.Elements())...)
}

func flag(value types.Bool) *bool {
	if value.IsUnknown() {
		return nil
	}
	return value.ValueBoolPointer()
}
