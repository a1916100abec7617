package ha

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// step is one write.
type step struct {
	what string
	do   func(context.Context) error
}

// steps lists the writes that remain, in an order in which Proxmox accepts each.
func (r *reconciler) steps() []step {
	var placing []step
	orders := r.orders()
	for _, v := range r.vms {
		placing = append(placing, r.placementSteps(v, orders[v.ID])...)
	}
	var steps []step
	have, want := r.antiAffinity, r.wantedAntiAffinity()
	// While this rule conflicts with one VM's priorities, Proxmox refuses an edit to any other's.
	if have != nil && (want == nil || len(placing) > 0 && len(have.Errors) > 0) {
		steps, have = append(steps, r.deleteRule(*have)), nil
	}
	steps = slices.Concat(steps, r.removalSteps(), r.replicationSteps(), placing)
	if want == nil {
		return steps
	}
	// Proxmox deletes a rule along with its last member.
	if have != nil && !slices.ContainsFunc(have.Services, func(id string) bool { return slices.Contains(want.Services, id) }) {
		steps, have = append(steps, r.deleteRule(*have)), nil
	}
	return append(steps, r.writeRule(have, *want)...)
}

// placementSteps orders a VM's two writes: a resource names its group, but a rule names its resource.
func (r *reconciler) placementSteps(v vm, order []string) []step {
	want := r.wantedPlacement(v.ID, order)
	rule, service := r.writeRule(r.placement(v.ID), want), r.writeService(v, r.wantedService(want))
	// Failback is switched on last, so that the priorities that are on their way out move nothing.
	if r.config.UsesGroups || r.Want.Failback && !r.isJoining(v.ID) {
		return append(rule, service...)
	}
	return append(service, rule...)
}

func (r *reconciler) writeRule(have *proxmox.HARule, want proxmox.HARule) []step {
	if have == nil {
		return []step{{"create " + describeRule(want), func(ctx context.Context) error { return r.api.CreateHARule(ctx, want) }}}
	}
	if sameRule(*have, want) {
		return nil
	}
	return []step{{"rewrite " + describeRule(want), func(ctx context.Context) error { return r.api.UpdateHARule(ctx, want) }}}
}

func sameRule(have, want proxmox.HARule) bool {
	sameSettings := have.Kind == want.Kind && have.Strict == want.Strict && have.Failback == want.Failback && maps.Equal(have.Priorities, want.Priorities)
	sameMembers := want.Kind == proxmox.HAGroup || slices.Equal(have.Services, want.Services) // A group's members name it instead.
	return !have.Disabled && sameMark(have.Comment, want.Comment) && sameSettings && sameMembers
}

func (r *reconciler) writeService(v vm, want proxmox.HAService) []step {
	sid := proxmox.HAServiceID(v.ID)
	have, ok := r.services[v.ID]
	if !ok {
		return []step{{fmt.Sprintf("put VM %d under HA", v.ID), func(ctx context.Context) error {
			// HA enforces the state that it is given, so that is the one that the VM has this moment.
			power, err := r.api.Power(ctx, v.VM)
			if err != nil {
				return err
			}
			if want.State = "stopped"; power.Running {
				want.State = "started"
			}
			return r.api.CreateHAService(ctx, sid, want)
		}}}
	}
	sameLimits := have.MaxRestart == want.MaxRestart && have.MaxRelocate == want.MaxRelocate
	sameFailback := r.config.UsesGroups || have.Failback == want.Failback // With groups, that is the group's setting.
	if sameMark(have.Comment, want.Comment) && have.Group == want.Group && sameLimits && sameFailback {
		return nil
	}
	return []step{{"rewrite the HA resource " + sid, func(ctx context.Context) error { return r.api.UpdateHAService(ctx, sid, want) }}}
}

// removalSteps removes what belongs to VMs that are no longer wanted, of which a destroy may have left any part.
func (r *reconciler) removalSteps() []step {
	var steps []step
	for _, id := range r.members() {
		if !slices.Contains(r.Want.VMs, id) {
			steps = append(steps, step{fmt.Sprintf("take VM %d out of HA", id), func(ctx context.Context) error {
				return r.api.DeleteHAService(ctx, proxmox.HAServiceID(id), len(r.foreignRules(id)) > 0)
			}})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.placements)) {
		if !slices.Contains(r.Want.VMs, id) && len(r.foreignMembers(r.placements[id])) == 0 {
			steps = append(steps, r.deleteRule(r.placements[id]))
		}
	}
	return steps
}

// foreignMembers are others' HA resources that someone has put into a group or rule of ours.
func (r *reconciler) foreignMembers(rule proxmox.HARule) []string {
	return slices.DeleteFunc(slices.Clone(rule.Services), func(sid string) bool {
		service, ok := r.config.Services[sid]
		return !ok || parseMark(service.Comment).group == r.Want.Name
	})
}

func (r *reconciler) warnOfForeignMembers(ctx context.Context) {
	for id, rule := range r.placements {
		if others := r.foreignMembers(rule); len(others) > 0 && !slices.Contains(r.Want.VMs, id) {
			problem.Warn(ctx, problem.New("Others still use "+describeRule(rule),
				"It is no longer needed here, but is kept for %s. Delete it once they have left it.", strings.Join(others, ", ")))
		}
	}
}

func (r *reconciler) deleteRule(rule proxmox.HARule) step {
	return step{"delete " + describeRule(rule), func(ctx context.Context) error { return r.api.DeleteHARule(ctx, rule) }}
}

func describeRule(rule proxmox.HARule) string {
	if rule.Kind == proxmox.HAGroup {
		return "the Proxmox HA group " + rule.Name
	}
	return "the HA rule " + rule.Name
}

// orders returns the rotation, in which a VM keeps its order for as long as the hosts are the same.
func (r *reconciler) orders() map[int][]string {
	if !r.Want.rotates() || len(r.hosts) == 0 {
		return nil
	}
	kept := map[int][]string{}
	for _, id := range r.Want.VMs {
		m := parseMark(r.placements[id].Comment)
		// A group outlives its VM, and its order is not for the next one with that id.
		if !r.isJoining(id) && m.claim == r.Record.Claim && slices.Equal(slices.Sorted(slices.Values(m.order)), r.hosts) {
			kept[id] = m.order
		}
	}
	return rotate(r.hosts, r.locations(), kept)
}

// wantedPlacement gives all hosts one priority under anti_affinity, as Proxmox demands.
func (r *reconciler) wantedPlacement(id int, order []string) proxmox.HARule {
	rule := proxmox.HARule{
		Name: ruleName(r.Want.Name, id), Kind: proxmox.HANodeAffinity, Services: []string{proxmox.HAServiceID(id)},
		Comment: entryMark{r.Want.Name, r.Record.Claim, id, order}.String(), Strict: len(r.Want.Hosts) > 0, Priorities: map[string]int{},
	}
	if have, ok := r.placements[id]; ok {
		rule.Name = have.Name
	}
	if r.config.UsesGroups {
		rule.Kind, rule.Failback = proxmox.HAGroup, r.Want.Failback
	}
	for _, host := range r.hosts {
		rule.Priorities[host] = r.Want.Priorities[host]
	}
	for i, host := range order {
		rule.Priorities[host] = len(order) - i
	}
	return rule
}

func (r *reconciler) wantedService(placement proxmox.HARule) proxmox.HAService {
	service := proxmox.HAService{
		Comment:    entryMark{group: r.Want.Name, claim: r.Record.Claim}.String(),
		MaxRestart: r.Want.MaxRestart, MaxRelocate: r.Want.MaxRelocate, Failback: r.Want.Failback,
	}
	if r.config.UsesGroups {
		service.Group = placement.Name
	}
	return service
}

// wantedAntiAffinity is nil for a lone VM too, since Proxmox does not accept a rule with one member.
func (r *reconciler) wantedAntiAffinity() *proxmox.HARule {
	if !r.Want.AntiAffinity || len(r.Want.VMs) < 2 {
		return nil
	}
	rule := &proxmox.HARule{
		Name: ruleName(r.Want.Name, 0), Kind: proxmox.HAApart, Comment: entryMark{group: r.Want.Name, claim: r.Record.Claim}.String(),
	}
	for _, id := range r.Want.VMs {
		rule.Services = append(rule.Services, proxmox.HAServiceID(id))
	}
	slices.Sort(rule.Services)
	return rule
}

// rotate gives each VM an order of all hosts: the one that it is on, then the others, emptiest
// first and otherwise round the ring. A host counts as fuller for each VM that would fail over
// to it. The orders in kept stay as they are.
func rotate(hosts []string, at map[int]string, kept map[int][]string) map[int][]string {
	orders := map[int][]string{}
	maps.Copy(orders, kept)
	at = assignHosts(hosts, at)
	for _, id := range slices.Sorted(maps.Keys(at)) {
		if orders[id] != nil {
			continue
		}
		home := slices.Index(hosts, at[id])
		others := slices.Concat(hosts[home+1:], hosts[:home])
		load := loadWithout(at[id], at, orders)
		slices.SortStableFunc(others, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
		orders[id] = append([]string{at[id]}, others...)
	}
	return orders
}

// assignHosts sends each VM that is on none of the hosts to the emptiest.
func assignHosts(hosts []string, at map[int]string) map[int]string {
	at = maps.Clone(at)
	for _, id := range slices.Sorted(maps.Keys(at)) {
		if !slices.Contains(hosts, at[id]) {
			load := loadWithout(at[id], at, nil)
			at[id] = slices.MinFunc(hosts, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
		}
	}
	return at
}

// loadWithout counts each host's VMs after one host has failed.
func loadWithout(failed string, at map[int]string, orders map[int][]string) map[string]int {
	load := map[string]int{}
	for id, host := range at {
		if host == failed {
			host = failoverHost(orders[id], failed)
		}
		load[host]++
	}
	return load
}

func failoverHost(order []string, failed string) string {
	for _, host := range order {
		if host != failed {
			return host
		}
	}
	return ""
}

// crowding is a VM that would join others although a host is free.
type crowding struct {
	vm         int
	onto, free string
}

func findCrowding(hosts []string, at map[int]string, orders map[int][]string) (crowding, bool) {
	for _, id := range slices.Sorted(maps.Keys(at)) {
		load, onto := loadWithout(at[id], at, orders), failoverHost(orders[id], at[id])
		for _, host := range hosts {
			if host != at[id] && load[host] == 0 && load[onto] > 1 {
				return crowding{id, onto, host}, true
			}
		}
	}
	return crowding{}, false
}

// byPriority lists hosts from the most preferred down, and equals by name.
func byPriority(priorities map[string]int) []string {
	hosts := slices.Sorted(maps.Keys(priorities))
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Compare(priorities[b], priorities[a]) })
	return hosts
}
