package nodevm

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
)

// maxNICs is Proxmox's limit.
const maxNICs = 32

func networksAttribute() schema.Attribute {
	return kit.Optional.ObjectList("The NICs, up to 32, in order. Default: the template's, with DHCP on the first. "+
		"Adding or removing one, or changing its bridge, VLAN, MAC or addresses, needs `rollout.replace`. "+
		"Beside custom data, [side networks and IPv6](../guides/networks.md#side-networks) come and go with a rebuild.", kit.Attributes{
		"bridge": kit.Optional.String("A bridge or a VNet. Default: the bridge and VLAN of the template's NIC in this place, else `vmbr0`.",
			kit.Matching(`^[\w.-]+$`, "must be the name of a bridge or a VNet, as in \"vmbr0\"")),
		"vlan": kit.Optional.Int64("The VLAN tag. Default: untagged.", int64validator.Between(1, 4094)),
		"mtu": kit.Optional.Int64("The MTU in bytes, or 1 for the bridge's. Default: the template's, and on a `pve_sdn_network` the network's. "+
			"Changing it marks the node `outdated`.", int64validator.Any(int64validator.OneOf(1), int64validator.Between(576, 65520))),
		"mac_address":  kit.Optional.String("A fixed MAC address, as for a DHCP reservation. Default: a generated one."),
		"address":      kit.Optional.String("An IPv4 address with its prefix length, `dhcp` (the default) or `none`. A `pve_sdn_network` has no DHCP."),
		"gateway":      kit.Optional.String("The IPv4 gateway, beside a static address. Default: none."),
		"ipv6_address": kit.Optional.String("An IPv6 address with its prefix length, `auto` for SLAAC, `dhcp`, or `none` (the default)."),
		"ipv6_gateway": kit.Optional.String("The IPv6 gateway, beside a static address. Default: none."),
		"default_route": kit.Optional.Bool("`false` makes this a side network, as for storage: its DHCP and router advertisements give no route and no " +
			"name server, no boot waits for it, and its address is never the node's. Not for the first NIC. Default `true`. Changing it marks the node `outdated`."),
	}, listvalidator.SizeAtLeast(1), fewNICs, listvalidator.NoNullValues())
}

func rolloutAttribute() schema.Attribute {
	return kit.Optional.Object("Which changes may take the node down. Nodes of one `cluster` go in turn: one control plane at a time, only while the others are "+
		"healthy, and never together with workers. Default: only an upgrade may. Changes in place. See the [day two guide](../guides/day-two.md).", kit.Attributes{
		"reboot":  kit.Optional.Bool("Drain and restart the node when anything in `pending_changes` waits for that. Default `false`."),
		"rebuild": kit.Optional.Bool("Drain an `outdated` node, take it out of its cluster, and give it a new boot disk and first boot. It keeps its id, UUID, MACs, pool and data disks. Default `false`."),
		"upgrade": kit.Optional.Bool("Drain the node and install a raised `bootstrap.kubernetes_version` in place, through the guest agent, unless it is rebuilt. " +
			"`false` holds the version back, and marks the node `outdated`. Default `true`. See the [upgrade guide](../guides/upgrades.md)."),
		"replace": kit.Optional.Bool("Turn an edit that would be refused, of its NICs, addresses, storage or host, into the node's replacement. Default `false`."),
		"max_unavailable": kit.Optional.Int64("How many of the cluster's workers may be down at once, counting those that are down already. Default 1.",
			int64validator.Between(1, 1000)),
	})
}

func bootstrapAttribute() schema.Attribute {
	return kit.Optional.Object("What the user data from `pve_k8s_bootstrap` installs. With it the provider tells exactly one control plane to initialise the "+
		"cluster, starts the others one after another, and refuses versions that Kubernetes does not support together. Default: none of that. "+
		"See the [nodes guide](../guides/nodes.md).", kit.Attributes{
		"distribution": kit.Required.String(all.Join(all.Code(all.Names(all.Installers())), "or")+". It cannot change while the cluster exists.",
			stringvalidator.OneOf(all.Names(all.Installers())...)),
		"kubernetes_version": kit.Required.String("The version that the user data installs, as in `1.34.3`. Raising it upgrades the node "+
			"as `rollout` says, unless its kubelet reports that version already. A downgrade or a skipped minor version is refused.",
			kit.Matching(all.VersionPattern.String(), "must be a full version, as in \"1.34.3\"")),
		"ignore_preflight_errors": kit.Optional.StringList(strings.Join(all.Descriptions("bootstrap.ignore_preflight_errors"), " ") + " Default: none. " +
			"Changing it touches no node."),
		"join_only": kit.Optional.Bool("Never initialise, because the cluster's first control plane is elsewhere, as in another Proxmox cluster. " +
			"Default `false`. It matters only when the node is created."),
	})
}

func dnsAttribute() schema.Attribute {
	return kit.Optional.Object("The guest's resolver. Default: the template's, else DHCP's or the host's. Changing it marks the node `outdated`.", kit.Attributes{
		"servers": kit.Optional.StringList("The name servers' addresses. `[]` means none. Default: the template's, else DHCP's, or with a static address the host's.",
			listvalidator.NoNullValues(), listvalidator.ValueStringsAre(stringvalidator.LengthAtLeast(1))),
		"search": kit.Optional.StringList("The search domains. `[]` means none. Default: those that come with the default name servers.",
			listvalidator.NoNullValues(), listvalidator.ValueStringsAre(kit.Matching(`^[A-Za-z0-9][\w.-]*$`, "must be one domain, as in \"example.com\""))),
	})
}

func dataDisksAttribute() schema.Attribute {
	return kit.Optional.ObjectMap("Up to 14 empty disks by name, which the guest finds as `/dev/disk/by-id/virtio-NAME`. "+
		"They are added and grown online, and erased with the VM. One that is dropped from the map, once it is no longer mounted, is detached and keeps its data. Default: none.", kit.Attributes{
		"size_gib": kit.Required.Float64("The size in GiB. It grows online and never shrinks.", plausibleDisk{Requirement: "a size in GiB"}),
		"storage":  kit.Optional.String("The storage that holds it. Default: the boot disk's. Changing it needs `rollout.replace`.", storageID...),
		"mount_path": kit.Optional.String("Where the guest mounts it at every boot, as in `/var/lib/longhorn`. Only a blank disk is formatted. " +
			"Default: it is neither formatted nor mounted. A running node mounts a new path that is empty, and any other edit marks it `outdated`. " +
			"See the [cloud-init guide](../guides/cloud-init.md#data-disks)."),
		"fstype": kit.Optional.String("The file system that a blank disk gets, beside `mount_path`: `ext4` (the default) or `xfs`. A disk that has one keeps it.",
			stringvalidator.OneOf("ext4", "xfs")),
	}, fewDataDisks, mapvalidator.NoNullValues(),
		mapvalidator.KeysAre(
			kit.Matching(`^[A-Za-z0-9][\w-]{0,19}$`, "must be up to 20 letters, digits, _ and -, since it becomes the disk's serial"),
			stringvalidator.NoneOf(spec.SeedSerial)))
}

func cloudInitAttribute() schema.Attribute {
	notWith := func(sibling string) validator.String { return stringvalidator.ConflictsWith(kit.Sibling(sibling)) }
	secret := kit.Optional.Sensitive()
	return kit.Optional.Object("What the first boot is given. The hostname is always set. Default: only that and the network. "+
		"Changing any of it but `ssh_keys` marks the node `outdated`, and touches nothing without `rollout.rebuild`. See the [cloud-init guide](../guides/cloud-init.md).", kit.Attributes{
		"username": kit.Optional.String("The login user. Default: the template's, else the image's.",
			kit.Matching(`^[A-Za-z_][\w.-]{0,31}$`, "must be a Unix user name, as in \"ops\"")),
		"ssh_keys": kit.Optional.StringList("Public keys for that user. " +
			"An item may hold several lines, and all together may take 256 KiB. `[]` means none. Default: the template's. Beside custom data, they change in place through the guest agent."),
		"user_data": secret.String("Cloud-config, a script, a MIME multipart or a Talos machine config, plain or as gzip and base64, up to 1 MiB. It is stored in state. Default: none.",
			stringvalidator.ConflictsWith(kit.Sibling("user_data_wo"), kit.Sibling("user_data_volume"))),
		"user_data_wo":   secret.WriteOnly().String("`user_data` that stays out of state and plan. Default: none.", notWith("user_data_volume")),
		"vendor_data":    secret.String("Vendor data, in the same forms. It is stored in state. Default: none.", notWith("vendor_data_wo")),
		"vendor_data_wo": secret.WriteOnly().String("`vendor_data` that stays out of state and plan. Default: none."),
		"network_data":   kit.Optional.String("A cloud-init network config. Default: one made from `networks` and `dns`."),
		"user_data_volume": kit.Optional.String("A snippet that you manage, as in `local:snippets/node.yaml`, in place of `user_data`. " +
			"It must exist on every allowed host, and is never written or deleted. Default: none."),
		"delivery": kit.Optional.String("How custom data reaches the guest: `disk` (the default), a small disk of the VM that needs only the API, or `snippet`, files written over SSH.",
			stringvalidator.OneOf(string(spec.ByDisk), string(spec.BySnippet))),
		"storage": kit.Optional.String("The storage that takes the temporary upload (`import` content) or the snippets. Default: a host-local one that can.", storageID...),
		"revision": kit.Optional.String("When set, only its change marks the node `outdated`. Set it for data that differs from run to run, such as a fresh join token. Default: none.",
			stringvalidator.LengthAtLeast(1)),
		"revision_inputs_wo": kit.Optional.Sensitive().WriteOnly().StringMap("What `revision` was made from, by name, such as `revision_inputs` of " +
			"`pve_k8s_bootstrap`. When the revision changes, `outdated_reason` names the entries that differ, and those that change in place do not count. " +
			"It outdates no node itself, and only short keyed digests of it are stored. Default: none."),
	})
}

func firewallAttribute() schema.Attribute {
	return kit.Optional.Object("Proxmox's firewall on every NIC: deny in, allow out, with ICMP, DHCP and neighbour discovery allowed. A source is an address, a "+
		"CIDR or a range `FROM-TO` of either family, an IP set such as `+dc/admins`, or an alias such as `dc/office`. Each source of each port is one rule, and there may be 256. Default: the VM's firewall is left alone. "+
		"Changes in place, and removing it switches the VM's firewall off.", kit.Attributes{
		"cluster_cidrs": kit.Required.StringSet("The sources that may reach every port: the cluster's nodes and VIPs, "+
			"and its pods where they are routed without a tunnel.", setvalidator.SizeAtLeast(1), fewSources, setvalidator.NoNullValues()),
		"presets": kit.Optional.Map(types.ListType{ElemType: types.StringType}, "The allowed sources of `kubernetes_api` (tcp/6443), `talos_api` (50000), "+
			"`etcd` (2379), `http` (80) and `https` (443). "+
			"With an empty list or null, `http` and `https` are open to all and the others only to the cluster. Default: none.",
			mapvalidator.ValueListsAre(fewSources, listvalidator.NoNullValues())),
		"rules": kit.Optional.ObjectMap("More ports to open, by a name that goes into each rule's comment. Default: none.", kit.Attributes{
			"protocol": kit.Optional.String("`tcp` (the default), `udp` or `sctp`.", stringvalidator.OneOf("tcp", "udp", "sctp")),
			"port":     kit.Required.String("A port or a range, as in `\"22\"` or `\"30000-32767\"`."),
			"sources": kit.Optional.StringList("The allowed sources. Default: anywhere. "+
				"An empty list is refused, so that it cannot open the port by accident.",
				listvalidator.SizeAtLeast(1), fewSources, listvalidator.NoNullValues()),
		}, fewRules, mapvalidator.NoNullValues(),
			mapvalidator.KeysAre(kit.Matching(`^[\w.-]{1,64}$`, "must be up to 64 letters, digits, dots, hyphens and underscores"))),
	})
}
