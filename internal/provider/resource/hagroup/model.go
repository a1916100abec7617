package hagroup

import (
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ha"
)

type model struct {
	ID           types.String `tfsdk:"id"`
	Name         types.String `tfsdk:"name"`
	VMIDs        types.Set    `tfsdk:"vm_ids"`
	Hosts        types.Set    `tfsdk:"hosts"`
	Priorities   types.Map    `tfsdk:"priorities"`
	AntiAffinity types.Bool   `tfsdk:"anti_affinity"`
	Failback     types.Bool   `tfsdk:"failback"`
	MaxRelocate  types.Int64  `tfsdk:"max_relocate"`
	MaxRestart   types.Int64  `tfsdk:"max_restart"`
	HostOrder    types.Map    `tfsdk:"host_order"`
}

// checkable tells whether enough is known for the plan's checks, which can do without some of the ids.
func (m model) checkable() bool {
	values := append([]attr.Value{m.Name, m.Hosts, m.Priorities, m.AntiAffinity, m.Failback}, m.Hosts.Elements()...)
	for _, priority := range m.Priorities.Elements() {
		values = append(values, priority)
	}
	return !slices.ContainsFunc(values, attr.Value.IsUnknown)
}

func (m model) spec() ha.Spec {
	s := ha.Spec{
		Name: m.Name.ValueString(), AntiAffinity: m.AntiAffinity.ValueBool(), Failback: m.Failback.ValueBool(),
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
