package ha

import (
	"context"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Import rebuilds a group's spec and record from its marks.
func Import(ctx context.Context, api *proxmox.Client, name string) (*Group, error) {
	e, err := findEntries(ctx, api, name, "")
	if err != nil {
		return nil, err
	}
	if len(e.services) == 0 {
		return nil, problem.New("There is no HA group "+name,
			"The id is the name of a pve_ha_group, and no HA resource is marked with this one. Groups and rules made by other means cannot be imported: "+
				"take their VMs out with `ha-manager remove vm:ID`, which leaves them running, and apply.")
	}
	first := e.members()[0]
	spec := Spec{Name: name, VMs: e.members()}
	record := Record{Claim: parseMark(e.services[first].Comment).claim}
	placement := e.placements[first]
	if placement.Strict {
		spec.Hosts = slices.Sorted(maps.Keys(placement.Priorities))
	}
	if len(placement.Priorities) > 0 && len(parseMark(placement.Comment).order) == 0 {
		spec.Priorities = maps.Clone(placement.Priorities)
		maps.DeleteFunc(spec.Priorities, func(_ string, priority int) bool { return priority == 0 })
		// A lone VM has no rule to keep it apart, only the equal priorities that go with one.
		spec.AntiAffinity = len(spec.Priorities) == 0 && !e.config.UsesGroups
	}
	spec.AntiAffinity = spec.AntiAffinity || e.antiAffinity != nil
	r, err := observe(ctx, api, Change{Want: spec, Before: &spec, Record: record})
	if err != nil {
		return nil, err
	}
	return r.asGroup(spec, r.record()), nil
}
