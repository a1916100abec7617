package hagroup

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ha"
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
			"replicate": kit.Optional.Bool("For VMs on local ZFS, make the replication jobs that the allowed hosts lack, to run every minute. " +
				"Without it such a VM needs a job of yours to each. Jobs are never changed, and stay until their VM is destroyed. Defaults to `false`. Changes in place."),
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

type model struct {
	ID           types.String `tfsdk:"id"`
	Name         types.String `tfsdk:"name"`
	VMIDs        types.Set    `tfsdk:"vm_ids"`
	Hosts        types.Set    `tfsdk:"hosts"`
	Priorities   types.Map    `tfsdk:"priorities"`
	AntiAffinity types.Bool   `tfsdk:"anti_affinity"`
	Failback     types.Bool   `tfsdk:"failback"`
	Replicate    types.Bool   `tfsdk:"replicate"`
	MaxRelocate  types.Int64  `tfsdk:"max_relocate"`
	MaxRestart   types.Int64  `tfsdk:"max_restart"`
	HostOrder    types.Map    `tfsdk:"host_order"`
}

// checkable tells whether enough is known for the plan's checks, which can do without some of the ids.
func (m model) checkable() bool {
	values := append([]attr.Value{m.Name, m.Hosts, m.Priorities, m.AntiAffinity, m.Failback, m.Replicate}, m.Hosts.Elements()...)
	for _, priority := range m.Priorities.Elements() {
		values = append(values, priority)
	}
	return !slices.ContainsFunc(values, attr.Value.IsUnknown)
}

func (m model) spec() ha.Spec {
	s := ha.Spec{
		Name: m.Name.ValueString(), AntiAffinity: m.AntiAffinity.ValueBool(), Failback: m.Failback.ValueBool(), Replicate: m.Replicate.ValueBool(),
		MaxRelocate: int(m.MaxRelocate.ValueInt64()), MaxRestart: int(m.MaxRestart.ValueInt64()), Priorities: map[string]int{},
	}
	s.VMs, s.Pending = kit.KnownNumbers(m.VMIDs)
	s.Hosts = kit.Strings(m.Hosts.Elements())
	for host, value := range m.Priorities.Elements() {
		if priority, ok := value.(types.Float64); ok {
			s.Priorities[host] = int(priority.ValueFloat64())
		}
	}
	slices.Sort(s.VMs)
	slices.Sort(s.Hosts)
	return s
}

// applied fills in the computed attributes.
func (m model) applied(g *ha.Group) model {
	orders := map[string]attr.Value{}
	for id, order := range g.Orders {
		orders[strconv.Itoa(id)] = kit.StringList(order)
	}
	m.ID, m.HostOrder = m.Name, types.MapValueMust(orderType, orders)
	return m
}

// refreshed also takes the arguments that Proxmox can contradict.
func (m model) refreshed(g *ha.Group) model {
	m.VMIDs, m.Failback = kit.NumberSet(g.VMs), types.BoolValue(g.Failback)
	m.MaxRelocate, m.MaxRestart = types.Int64Value(int64(g.MaxRelocate)), types.Int64Value(int64(g.MaxRestart))
	return m.applied(g)
}

func imported(g *ha.Group) model {
	m := model{
		Name: types.StringValue(g.Name), AntiAffinity: types.BoolValue(g.AntiAffinity),
		Hosts: types.SetNull(types.StringType), Priorities: types.MapNull(types.Float64Type),
	}
	if len(g.Hosts) > 0 {
		m.Hosts = kit.StringSet(g.Hosts)
	}
	priorities := map[string]attr.Value{}
	for host, priority := range g.Priorities {
		priorities[host] = types.Float64Value(float64(priority))
	}
	if len(priorities) > 0 {
		m.Priorities = types.MapValueMust(types.Float64Type, priorities)
	}
	return m.refreshed(g)
}
