package hagroup

import (
	"context"
	"fmt"
	"math"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
)

const (
	mostVMs         = 256
	mostHosts       = 64
	highestPriority = 1000
	nameRule        = "must be a letter and then letters, digits, - or _, 100 at most"
)

var (
	validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,99}$`)
	orderType = types.ListType{ElemType: types.StringType}
)

func (*groupResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	tries := int64validator.Between(0, 10)
	resp.Schema = schema.Schema{
		MarkdownDescription: "Has Proxmox restart a set of VMs, usually control planes, on another host when theirs fails. One configuration " +
			"serves the groups of Proxmox 8 and the rules of 9. HA entries made by others are never changed, and destroying the group " +
			"leaves its VMs running. See the [guide](../guides/high-availability.md).",
		Attributes: kit.Attributes{
			"id": kit.Computed.String("The same as `name`."),
			"name": kit.StringThatReplaces("A letter and then letters, digits, `-` or `_`, 100 at most. Proxmox's groups or rules are named `NAME-VMID`. "+
				"Changing it replaces the group, which takes the VMs out of HA for a moment and does not restart them.",
				stringvalidator.RegexMatches(validName, nameRule)),
			"vm_ids": kit.Required.Set(types.Int64Type, "The VMs, 256 at most. Each must be able to start on every allowed host. "+
				"Adding or removing one neither starts nor stops it, and leaves the others' entries alone.",
				setvalidator.SizeAtMost(mostVMs), setvalidator.NoNullValues(),
				setvalidator.ValueInt64sAre(int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID))),
			"hosts": kit.Optional.StringSet("The only hosts on which the VMs may run, 64 at most. Defaults to all, as does an empty set. "+
				"Changing it works out every VM's order again, and HA migrates a VM off a host that was removed.",
				setvalidator.SizeAtMost(mostHosts), setvalidator.NoNullValues()),
			// Floats, since the framework blames the provider for a fraction among integers.
			"priorities": kit.Optional.Map(types.Float64Type, "One order for all VMs: a whole number from 0 to 1000 by host, the highest preferred, 0 for a host "+
				"left out. By default each VM prefers the host that it is on when it joins, and the rest rotate. "+
				"Changes in place, and moves no VM unless `failback` is set.",
				mapvalidator.SizeAtMost(mostHosts), mapvalidator.NoNullValues(), mapvalidator.ValueFloat64sAre(wholePriority{"a whole number from 0 to 1000"})),
			"anti_affinity": kit.BoolWithDefault(false, "Never run two of the VMs on one host, even if one must then stay down. "+
				"Needs Proxmox 9, and excludes `priorities`. Defaults to `false`. Changes in place; HA then migrates VMs that share a host."),
			"failback": kit.BoolWithDefault(false, "Migrate a VM to its most preferred host whenever that is up, which also undoes a migration by hand. "+
				"Defaults to `false`. Changes in place."),
			"max_relocate": kit.Int64WithDefault(2, "How many times HA tries to relocate a VM that fails to start, from 0 to 10. Defaults to 2. Changes in place.",
				tries),
			"max_restart": kit.Int64WithDefault(1, "How many times HA tries a failed start again on the same host, from 0 to 10. Defaults to 1. Changes in place.",
				tries),
			"host_order": kit.Computed.Map(orderType, "Each VM's hosts by its id, the most preferred first. "+
				"Hosts of equal priority, as all are with `anti_affinity`, are in the order of their names. A failover does not change it."),
		},
	}
}

type wholePriority struct{ kit.Requirement }

func (v wholePriority) ValidateFloat64(_ context.Context, req validator.Float64Request, resp *validator.Float64Response) {
	if n := req.ConfigValue.ValueFloat64(); n < 0 || n > highestPriority || n != math.Trunc(n) {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid priority", fmt.Sprintf("%s is %v. Set it to %s.", req.Path, n, v.Requirement))
	}
}
