package ha

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// entries is the HA configuration, split into one group's and everybody else's.
type entries struct {
	config   *proxmox.HAConfig
	services map[int]proxmox.HAService
	// placements are each VM's group or node-affinity rule.
	placements   map[int]proxmox.HARule
	antiAffinity *proxmox.HARule
	foreign      []proxmox.HARule
}

// findEntries takes as the group's what carries its name and the claim, or any claim if that is empty.
func findEntries(ctx context.Context, api *proxmox.Client, name, claim string) (*entries, error) {
	config, err := api.HAConfig(ctx)
	if err != nil {
		return nil, err
	}
	owns := func(m entryMark) bool { return m.group == name && (claim == "" || m.claim == claim) }
	e := &entries{config: config, services: map[int]proxmox.HAService{}, placements: map[int]proxmox.HARule{}}
	for sid, service := range config.Services {
		if id, err := strconv.Atoi(strings.TrimPrefix(sid, "vm:")); err == nil && owns(parseMark(service.Comment)) {
			e.services[id] = service
		}
	}
	for _, rule := range config.Rules {
		m := parseMark(rule.Comment)
		// A copy made by hand has the mark too, but not the name. Migration only adds a prefix.
		named := strings.TrimPrefix(rule.Name, "ha-group-") == ruleName(name, m.vm) || rule.Name == ruleName(name, m.vm)
		switch {
		case !owns(m) || !named:
			e.foreign = append(e.foreign, rule)
		case m.vm == 0:
			e.antiAffinity = &rule
		default:
			e.placements[m.vm] = rule
		}
	}
	return e, nil
}

// claim is that of the group's first entry, or empty.
func (e *entries) claim() string {
	if ids := e.members(); len(ids) > 0 {
		return parseMark(e.services[ids[0]].Comment).claim
	}
	if rules := e.rules(); len(rules) > 0 {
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

func (e *entries) members() []int { return slices.Sorted(maps.Keys(e.services)) }

func (e *entries) placement(id int) *proxmox.HARule {
	if rule, ok := e.placements[id]; ok {
		return &rule
	}
	return nil
}

func (e *entries) rules() []proxmox.HARule {
	var rules []proxmox.HARule
	for _, id := range slices.Sorted(maps.Keys(e.placements)) {
		rules = append(rules, e.placements[id])
	}
	if e.antiAffinity != nil {
		rules = append(rules, *e.antiAffinity)
	}
	return rules
}

// foreignRules returns others' rules that name a VM. A group is named by its members instead.
func (e *entries) foreignRules(id int) []proxmox.HARule {
	return slices.DeleteFunc(slices.Clone(e.foreign), func(r proxmox.HARule) bool {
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

// asGroup returns the spec with the settings that were found. Where the VMs differ, it shows one that departs from the spec.
func (e *entries) asGroup(spec Spec, record Record) *Group {
	g := &Group{Spec: spec, Orders: map[int][]string{}, Record: record}
	g.VMs = e.members()
	for _, id := range g.VMs {
		service := e.services[id]
		placement, placed := e.placements[id]
		if placed {
			g.Orders[id] = byPriority(placement.Priorities)
		}
		if e.config.UsesGroups {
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
	e, err := findEntries(ctx, api, spec.Name, record.Claim)
	if err != nil {
		return nil, err
	}
	return e.asGroup(spec, record), nil
}

// Exists reports whether anything here has the group's mark, with this claim unless that is empty.
func Exists(ctx context.Context, api *proxmox.Client, name, claim string) (bool, error) {
	e, err := findEntries(ctx, api, name, claim)
	return err == nil && (len(e.services)+len(e.placements) > 0 || e.antiAffinity != nil), err
}
