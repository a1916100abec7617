package nodevm

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
)

const (
	// Proxmox allows 8192 characters, of which the ownership mark needs some.
	maxDescription = 7000
)

func (*nodeResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		"networks":   networksAttribute(),
		"firewall":   firewallAttribute(),
		"dns":        dnsAttribute(),
		"cloud_init": cloudInitAttribute(),
		"bootstrap":  bootstrapAttribute(),
		"data_disks": dataDisksAttribute(),
		"kubernetes": kubeattr.Attribute(),
		"drain":      kubeattr.DrainAttribute(),
		"etcd":       kubeattr.EtcdAttribute(),
		"rollout":    rolloutAttribute(),
		"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
			Create: true, CreateDescription: "How long creating the node may take. Default `\"30m\"`. Time spent queuing for a storage is not counted.",
			Update: true, UpdateDescription: "How long this node's own drain, restart and return may take; its wait for its turn is not counted. Default: `drain.timeout` plus 20 minutes.",
			Delete: true, DeleteDescription: "How long retiring the node and deleting its VM may take. Default: `drain.timeout` plus 20 minutes.",
		}),
	}
	for _, group := range []map[string]schema.Attribute{identityAttributes(), placementAttributes(), bootDiskAttributes(), inPlaceAttributes(), optionAttributes(), computedAttributes()} {
		maps.Copy(attributes, group)
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A Kubernetes node's VM, cloned from a template and placed on a host. " +
			"It writes only the settings that it owns, so volumes attached by the CSI driver and moves between hosts are never a difference. " +
			"With Kubernetes access, destroying it drains the node and deletes its Node first.",
		Attributes: attributes,
	}
}

const dnsLabel = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`

var (
	clusterName = []validator.String{stringvalidator.LengthAtMost(40), kit.Matching(`^`+dnsLabel+`$`, "must be lower-case letters, digits and inner hyphens, as in \"prod\"")}
	hostName    = kit.Matching(`^`+dnsLabel+`(\.`+dnsLabel+`)*$`, "must be a host name of lower-case letters, digits and inner hyphens or dots, as in \"prod-w-1\"")
	storageID   = []validator.String{kit.Matching(`^[A-Za-z][\w.-]*$`, "must be a storage's id, as in \"local-lvm\"")}
)

func identityAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"cluster": schema.StringAttribute{
			Required: true, Validators: clusterName,
			MarkdownDescription: "The Kubernetes cluster's name. With `name` it marks the VM as this node. Changing it replaces the node.",
		},
		"cluster_id": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.LengthBetween(1, 64)},
			MarkdownDescription: "Tells the cluster from another of the same name, whose VMs are then never counted as its nodes or marked as torn down. " +
				"Give all its nodes one random value, such as the `id` of a `terraform_data`. Default: none, so the name decides. Changing it rewrites only the VM's mark.",
		},
		"name": schema.StringAttribute{
			Required: true, Validators: []validator.String{stringvalidator.LengthAtMost(63), hostName},
			MarkdownDescription: "The VM's name, the guest's hostname and the Node's name. Changing it replaces the node.",
		},
		"node_name": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.LengthAtMost(253), hostName},
			MarkdownDescription: "The Node's name, when the kubelet registers under another than `name`. Default: `name`. Changing it restarts nothing.",
		},
		"role": schema.StringAttribute{
			Optional: true, Computed: true, Default: stringdefault.StaticString(string(mark.Worker)),
			Validators:          []validator.String{stringvalidator.OneOf(string(mark.ControlPlane), string(mark.Worker))},
			MarkdownDescription: "`control-plane` or `worker` (the default). Control planes are kept on different hosts. Changing it replaces the node.",
		},
		"template": schema.StringAttribute{
			Required: true, Validators: []validator.String{kit.Matching(`\S`, "must be a template's name or id")},
			MarkdownDescription: "The name or id of the template to clone, on any host. Several templates may share a name if each is on its own host's local storage. " +
				"Naming another template marks the node `outdated`, and touches nothing without `rollout.rebuild`.",
		},
		"linked_clone": schema.BoolAttribute{
			Optional: true,
			MarkdownDescription: "Share the template's disk instead of copying it. The node then stays on the template's storage, and on its host if that storage is local. " +
				"Default `false`. It counts only at creation.",
		},
		"vm_id": schema.Int64Attribute{
			Optional: true, Computed: true,
			Validators:          []validator.Int64{int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID), notTheCSIOwner{Requirement: "not the CSI driver's id"}},
			MarkdownDescription: "The VM's id. Default: a free one from `vm_id_range`. Setting another than the VM has replaces the node.",
		},
		"vm_id_range": schema.SingleNestedAttribute{
			Optional: true, Validators: []validator.Object{objectvalidator.ConflictsWith(path.MatchRoot("vm_id"))},
			MarkdownDescription: "Where to take a free id from, lowest first and never 9999, which owns the CSI driver's volumes. " +
				fmt.Sprintf("Default: a random id from %d to %d. It counts only at creation.", placement.DefaultIDs.From, placement.DefaultIDs.To),
			Attributes: map[string]schema.Attribute{
				"from": schema.Int64Attribute{Required: true, Validators: kit.Between(proxmox.MinVMID, proxmox.MaxVMID), MarkdownDescription: "The first id."},
				"to":   schema.Int64Attribute{Required: true, Validators: kit.Between(proxmox.MinVMID, proxmox.MaxVMID), MarkdownDescription: "The last id."},
			},
		},
	}
}

func placementAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"hosts": schema.SetAttribute{
			Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()},
			MarkdownDescription: "The hosts on which the node may be placed; one entry pins it. Default: all. " +
				"A VM that has moved is left where it is. An edit that excludes the node's current host needs `rollout.replace`.",
		},
		"guest_address": schema.StringAttribute{
			Optional: true, Validators: []validator.String{kit.Matching(`^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$`, "must be an IPv4 address with no prefix length")},
			MarkdownDescription: "The IPv4 address that a guest which sets up its own network, as Talos does, gives the first of `networks`. " +
				"It is only noted, so that no other node starts with it. Default: none. Changing it touches no guest.",
		},
		"spread_group": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.LengthBetween(1, 63)},
			MarkdownDescription: "Nodes of one cluster and group are spread evenly over the hosts. Default: the role. Changing it moves no node.",
		},
		"memory_overcommit_percent": schema.Int64Attribute{
			Optional: true, Validators: kit.Between(0, 1000),
			MarkdownDescription: "How far placement may book a host past its memory, in percent: 50 allows one and a half times. " +
				"Every guest's configured memory counts, running or not. Default 0. Changing it moves no node.",
		},
		"pool": schema.StringAttribute{
			Optional: true, Validators: []validator.String{kit.Matching(`^[\w.-]+(/[\w.-]+){0,2}$`, "must be a pool's name, as in \"prod\"")},
			MarkdownDescription: "The Proxmox pool, which the VM joins before it boots. Default: none. Changes in place. " +
				"A CCM whose token is limited to a pool deletes the Nodes of VMs outside it.",
		},
	}
}

func bootDiskAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"disk_gib": schema.Float64Attribute{
			Optional: true, Computed: true, Validators: []validator.Float64{plausibleDisk{Requirement: "a size in GiB"}},
			MarkdownDescription: "The boot disk's size in GiB. Default: the template's. It grows online and never shrinks. " +
				"The guest grows its file system at boot, so it is listed in `pending_changes` until the VM restarts.",
		},
		"storage": schema.StringAttribute{
			Optional: true, Computed: true, Validators: storageID,
			MarkdownDescription: "The storage for the VM's disks, shared or local. Default: the template's. Changing it needs `rollout.replace`.",
		},
	}
}

func optionAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"description": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.LengthAtMost(maxDescription)},
			MarkdownDescription: "The VM's notes, up to 7,000 bytes. The provider adds a last line that marks the VM as this node. Default: none. Changes in place.",
		},
		"started": schema.BoolAttribute{
			Optional: true, Computed: true, Default: booldefault.StaticBool(true),
			MarkdownDescription: "Whether the VM runs. Default `true`, so an apply starts a VM that was stopped. `false` shuts it down without a drain.",
		},
		"wait_for": schema.StringAttribute{
			Optional: true,
			Validators: []validator.String{stringvalidator.OneOf(
				string(spec.WaitRunning), string(spec.WaitAddress), string(spec.WaitAgent), string(spec.WaitNode))},
			MarkdownDescription: "What a start waits for: `running`, `address`, `agent`, or `node` (registered, since Ready may need a CNI that comes later). " +
				"Default: up to 90 seconds for a DHCP address, then a warning. A static address needs no wait. Changing it restarts nothing.",
		},
	}
}

func computedAttributes() map[string]schema.Attribute {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	list := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	return map[string]schema.Attribute{
		"id":                 text("`vm_id` as a string."),
		"uuid":               text("The VM's SMBIOS UUID, which is the Node's system UUID. A VM with this id and another UUID is never touched."),
		"claim":              text("Two random tokens. The first is also in the VM's mark, and ties the VM to this state. The second keys the digest by which cloud-init data is compared."),
		"host":               text("The host that the VM is on now, which is the Node's zone."),
		"region":             text("The provider's region."),
		"provider_id":        text("`proxmox://REGION/VM_ID`, as the Proxmox CCM writes it."),
		"instance_type":      text("As the Proxmox CCM labels the Node: the SMBIOS SKU, else the running size, as in `4VCPU-8GB`."),
		"ipv4_address":       text("The address of the first NIC that has IPv4: the static one, or the lease that the guest agent reports. Never a VIP or the CNI's. Null until known."),
		"ipv6_address":       text("The address of the first NIC that has IPv6, found as `ipv4_address` is. Null until known."),
		"mac_addresses":      list("The NICs' MAC addresses, in order."),
		"pending_changes":    list("What waits for a restart of the VM, by attribute name, else by Proxmox's key. `mtu` stands for a `pve_sdn_network`'s, `rollout` for an unfinished restart or rebuild. Two need no restart: `cloud_init_upload` stands for an upload that the next apply erases, and `failed_create` for a node that has registered after all, which the next apply keeps if it is untainted."),
		"firewall_rules":     list("Each rule that `firewall` owns, then the VM's firewall options. A refresh puts here what Proxmox has, so a plan shows drift rule by rule. Null without `firewall`."),
		"kubernetes_version": text("The Kubernetes that the node was built with, or was found upgraded to. It differs from `bootstrap.kubernetes_version` while the node is outdated. Null without `bootstrap`."),
		"outdated_reason":    text("Why the node is `outdated`, as in `ssh_keys changed` or `Kubernetes 1.33.5, wanted 1.34.3`. Null while it is not."),
		"outdated": schema.BoolAttribute{
			Computed:            true,
			MarkdownDescription: "Whether the node was built from another template or other cloud-init data than the configuration now names.",
		},
	}
}
