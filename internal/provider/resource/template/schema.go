package template

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/template"
)

const (
	renews       = " Changing it builds a new template and changes `ref`."
	onlyAtBuild  = " Changing it builds nothing."
	identifier   = `^[A-Za-z][\w.-]*$`
	dnsLabel     = `[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?`
	largestDisk  = 65536
	longestName  = 100
	highestVLAN  = 4094
	timeoutsNote = "How long building the template and its copies may take. Default: `1h`, not counting the preparation's boot."
)

func (*templateResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	storageName := []validator.String{kit.Matching(identifier, "must be a storage's name")}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A VM template for Kubernetes nodes, built from a cloud image or a boot ISO with an API token alone. " +
			"Pass its `ref` to a node's `template`. A new image is built before the old template goes. See the [templates guide](../guides/templates.md).",
		Attributes: kit.Attributes{
			"name": kit.Required.String("A DNS name of at most 100 characters that no other template has. Changes in place, and outdates no node.",
				kit.Matching(`^`+dnsLabel+`(\.`+dnsLabel+`)*$`, "must be letters, digits, - and ., as in a DNS name"), stringvalidator.LengthAtMost(longestName)),
			"image": imageAttribute(),
			"storage": kit.Required.String("The storage for its disk. A shared one gets one copy, a local one a copy on each host. "+
				"Changing it copies the template there, and outdates no node.", storageName...),
			"image_storage": kit.Optional.String("The file storage that the image passes through, with the content type `import`; or that keeps an ISO, with "+
				"`iso`. Default: the first that has the type, local for a disk and shared for an ISO if there is a choice. It counts when an image is fetched.",
				storageName...),
			"hosts": kit.Optional.StringSet("The hosts that get a copy; with shared storage, those that may hold the one. Default: all that have `storage`. "+
				"Changing it adds and removes copies.", setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()),
			"pool": kit.Optional.String("The resource pool of its copies. Default: none. Changes in place.",
				kit.Matching(`^[\w.-]+(/[\w.-]+){0,2}$`, "must be a pool's name")),
			"bridge": kit.Optional.String("The bridge or VNet of its NIC, which the preparation uses and nodes may keep. Default: `vmbr0`. Changes in place.",
				kit.Matching(identifier, "must be the name of a bridge or a VNet")),
			"vlan": kit.Optional.Int64("The NIC's VLAN tag. Default: untagged. Changes in place.", int64validator.Between(1, highestVLAN)),
			"disk_gib": kit.Optional.Int64("The least size of its disk in GiB, to give a preparation room. No node can be smaller. "+
				"Default: the image's size, or 10 for an ISO."+renews, int64validator.Between(1, largestDisk)),
			"vm_id_range": kit.Optional.Object("Where to take free ids from, lowest first. While an image is renewed, each copy needs two. "+
				fmt.Sprintf("Default: random ids from %d to %d, or from the datacenter's `next-id` range.", template.DefaultIDs.From, template.DefaultIDs.To)+onlyAtBuild, kit.Attributes{
				"from": kit.Required.Int64("The first id.", int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID)),
				"to":   kit.Required.Int64("The last id.", int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID)),
			}),
			"prepare": prepareAttribute(),
			"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
				Create: true, Update: true, Delete: true,
				CreateDescription: timeoutsNote, UpdateDescription: timeoutsNote, DeleteDescription: "How long deleting the copies may take. Default: `1h`.",
			}),
			"id":              kit.Computed.String("A random word that marks its copies as this resource's."),
			"ref":             kit.Computed.String("`NAME@DIGEST`, for a node's `template`. It is known at plan, and the digest changes only with what the disk holds and how it boots."),
			"vm_ids":          kit.Computed.Map(types.Int64Type, "The id of each copy, by the host that holds it."),
			"retained_vm_ids": kit.Computed.Set(types.Int64Type, "Earlier copies that are still in use or out of reach. An apply removes each once it is free."),
			"listed_checksum": kit.Computed.String("The hash that stands for the image while `image.checksum` names a list, as `ALGORITHM:HEX`. Otherwise null."),
		},
	}
	maps.Copy(resp.Schema.Attributes, firmwareAttributes())
}

func imageAttribute() schema.Attribute {
	return kit.Required.Object("A qcow2, raw or VMDK disk, or a boot ISO whose name ends in `.iso`. It may be packed with xz, gzip, zstd or bzip2.", kit.Attributes{
		"url": kit.Optional.String("An HTTP or HTTPS URL, fetched only to build. Set this or `path`. Without `checksum`, changing it builds a new template.",
			stringvalidator.ExactlyOneOf(kit.Sibling("path"))),
		"path": kit.Optional.String("A file on the machine that runs the provider, in place of `url`. "+
			"Without `checksum`, each plan hashes it, and new content builds a new template.", kit.Matching(`\S`, "must be a file's path")),
		"checksum": kit.Optional.String("The hash of the file as published, before any unpacking: `sha256:HEX`, bare hex, or its line of a checksum list. " +
			"MD5, SHA-1 and SHA-2 are told apart by length. Or the URL of a list such as `SHA256SUMS`, also as `file:URL` or `file:PATH`: " +
			"a URL is [read when the image is chosen](../guides/templates.md#a-list-of-checksums), and later changes there build nothing. Default: none. " +
			"Adding it to an unchanged image verifies that and keeps `ref`, as removing it from an unchanged `url` does. " +
			"Another hash builds a new template and changes `ref`."),
		"download": kit.Optional.String("Who fetches `url`: `proxmox` or `provider`. "+
			"Default: Proxmox, unless the file is packed or the URL has a login or a query, which Proxmox would write to its task log."+onlyAtBuild,
			stringvalidator.OneOf(template.ByProxmox, template.ByProvider)),
	})
}

func prepareAttribute() schema.Attribute {
	return kit.Optional.Object("Boots the image once to install and configure, adds the guest agent, and clears the machine id, SSH host keys and cloud-init "+
		"state. The image needs cloud-init and systemd. Default: the image is used as it is.", kit.Attributes{
		"user_data": kit.Optional.Sensitive().String("A cloud-config, script or MIME message of at most 1 MiB. " +
			"If cloud-init reports an error, so does the apply. Default: none." + renews),
		"revision": kit.Optional.String("When set, it stands for `user_data`, whose own changes then build nothing. Default: none." + renews),
		"address":  kit.Optional.String("An IPv4 CIDR for that boot, or `dhcp`, the default." + onlyAtBuild),
		"gateway":  kit.Optional.String("The gateway of a static `address`. Default: none." + onlyAtBuild),
		"dns": kit.Optional.StringList("DNS servers for that boot. Default: DHCP's, or with a static `address` the host's."+onlyAtBuild,
			listvalidator.NoNullValues()),
		"proxy":           proxyAttribute(),
		"timeout":         kit.Optional.String("How long that boot may take, as a duration such as `1h30m`. Default: `30m`." + onlyAtBuild),
		"keep_on_failure": kit.Optional.Bool("Leave the VM of a failed preparation to be looked at, until the next apply. Default: `false`." + onlyAtBuild),
	})
}
