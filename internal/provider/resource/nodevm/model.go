package nodevm

import (
	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"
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
