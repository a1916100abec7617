package ha

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// found is the HA configuration, parted into one group's and everybody else's.
type found struct {
	config   *proxmox.HAConfig
	services map[int]proxmox.HAService
	// placements are each VM's group or node-affinity rule.
	placements map[int]proxmox.HARule
	apart      *proxmox.HARule
	foreign    []proxmox.HARule
}

// find takes as the group's what carries its name and the claim, or any claim if that is empty.
func find(ctx context.Context, api *proxmox.Client, name, claim string) (*found, error) {
	config, err := api.HAConfig(ctx)
	if err != nil {
		return nil, err
	}
	owns := func(m entryMark) bool { return m.group == name && (claim == "" || m.claim == claim) }
	f := &found{config: config, services: map[int]proxmox.HAService{}, placements: map[int]proxmox.HARule{}}
	for sid, service := range config.Services {
		if id, err := strconv.Atoi(strings.TrimPrefix(sid, "vm:")); err == nil && owns(parseMark(service.Comment)) {
			f.services[id] = service
		}
	}
	for _, rule := range config.Rules {
		m := parseMark(rule.Comment)
		// A copy made by hand has the mark too, but not the name. Migration only adds a prefix.
		named := strings.TrimPrefix(rule.Name, "ha-group-") == ruleName(name, m.vm) || rule.Name == ruleName(name, m.vm)
		switch {
		case !owns(m) || !named:
			f.foreign = append(f.foreign, rule)
		case m.vm == 0:
			f.apart = &rule
		default:
			f.placements[m.vm] = rule
		}
	}
	return f, nil
}

// claim is that of the group's first entry, or empty.
func (f *found) claim() string {
	if ids := f.members(); len(ids) > 0 {
		return parseMark(f.services[ids[0]].Comment).claim
	}
	if rules := f.rules(); len(rules) > 0 {
		return parseMark(rules[0].Comment).claim
	}
	return ""
}

// ruleName names a VM's placement, or for 0 the rule that keeps the VMs apart.
func ruleName(group string, vm int) string {
	if vm == 0 {
		return group + "-apart"
	}
	return group + "-" + strconv.Itoa(vm)
}

func (f *found) members() []int { return slices.Sorted(maps.Keys(f.services)) }

func (f *found) placement(id int) *proxmox.HARule {
	if rule, ok := f.placements[id]; ok {
		return &rule
	}
	return nil
}

func (f *found) rules() []proxmox.HARule {
	var rules []proxmox.HARule
	for _, id := range slices.Sorted(maps.Keys(f.placements)) {
		rules = append(rules, f.placements[id])
	}
	if f.apart != nil {
		rules = append(rules, *f.apart)
	}
	return rules
}

// foreignRules returns others' rules that name a VM. A group is named by its members instead.
func (f *found) foreignRules(id int) []proxmox.HARule {
	return slices.DeleteFunc(slices.Clone(f.foreign), func(r proxmox.HARule) bool {
		return r.Kind == proxmox.HAGroup || !slices.Contains(r.Services, proxmox.HAServiceID(id))
	})
}

// Group is a group as Proxmox has it.
type Group struct {
	Spec
	// Orders lists each VM's hosts, the most preferred first.
	Orders map[int][]string
	Record Record
}

// describe corrects a spec by what is found. Where the VMs differ, it shows one that departs from the spec.
func (f *found) describe(spec Spec, record Record) *Group {
	g := &Group{Spec: spec, Orders: map[int][]string{}, Record: record}
	g.VMs = f.members()
	for _, id := range g.VMs {
		service := f.services[id]
		placement, placed := f.placements[id]
		if placed {
			g.Orders[id] = byPriority(placement.Priorities)
		}
		if f.config.UsesGroups {
			service.Failback = placed && placement.Failback || !placed && spec.Failback
		}
		if service.Failback != spec.Failback {
			g.Failback = service.Failback
		}
		if service.MaxRelocate != spec.MaxRelocate {
			g.MaxRelocate = service.MaxRelocate
		}
		if service.MaxRestart != spec.MaxRestart {
			g.MaxRestart = service.MaxRestart
		}
	}
	return g
}

// Read refreshes a group. One whose VMs have all left HA is a group without members.
func Read(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (*Group, error) {
	f, err := find(ctx, api, spec.Name, record.Claim)
	if err != nil {
		return nil, err
	}
	return f.describe(spec, record), nil
}
