package ha

import (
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
func (s *survey) steps() []step {
	var placing []step
	orders := s.orders()
	for _, v := range s.vms {
		placing = append(placing, s.place(v, orders[v.ID])...)
	}
	var steps []step
	have, want := s.apart, s.wantedApart()
	// While this rule conflicts with one VM's priorities, Proxmox refuses an edit to any other's.
	if have != nil && (want == nil || len(placing) > 0 && len(have.Errors) > 0) {
		steps, have = append(steps, s.deleteRule(*have)), nil
	}
	steps = slices.Concat(steps, s.releases(), placing)
	if want == nil {
		return steps
	}
	// Proxmox deletes a rule along with its last member.
	if have != nil && !slices.ContainsFunc(have.Services, func(id string) bool { return slices.Contains(want.Services, id) }) {
		steps, have = append(steps, s.deleteRule(*have)), nil
	}
	return append(steps, s.writeRule(have, *want)...)
}

// place orders a VM's two writes: a resource names its group, but a rule names its resource.
func (s *survey) place(v vm, order []string) []step {
	want := s.wantedPlacement(v.ID, order)
	rule, service := s.writeRule(s.placement(v.ID), want), s.writeService(v, s.wantedService(want))
	// Failback is switched on last, so that the priorities that are on their way out move nothing.
	if s.config.UsesGroups || s.Want.Failback && !s.joins(v.ID) {
		return append(rule, service...)
	}
	return append(service, rule...)
}

func (s *survey) writeRule(have *proxmox.HARule, want proxmox.HARule) []step {
	if have == nil {
		return []step{{"create " + title(want), func(ctx context.Context) error { return s.api.CreateHARule(ctx, want) }}}
	}
	if sameMark(have.Comment, want.Comment) && have.Kind == want.Kind && !have.Disabled && have.Strict == want.Strict && have.Failback == want.Failback &&
		maps.Equal(have.Priorities, want.Priorities) && (want.Kind == proxmox.HAGroup || slices.Equal(have.Services, want.Services)) {
		return nil
	}
	return []step{{"rewrite " + title(want), func(ctx context.Context) error { return s.api.UpdateHARule(ctx, want) }}}
}

func (s *survey) writeService(v vm, want proxmox.HAService) []step {
	sid := proxmox.HAServiceID(v.ID)
	have, ok := s.services[v.ID]
	if !ok {
		return []step{{fmt.Sprintf("put VM %d under HA", v.ID), func(ctx context.Context) error {
			// HA enforces the state that it is given, so that is the one that the VM has this moment.
			power, err := s.api.Power(ctx, v.VM)
			if err != nil {
				return err
			}
			if want.State = "stopped"; power.Running {
				want.State = "started"
			}
			return s.api.CreateHAService(ctx, sid, want)
		}}}
	}
	if sameMark(have.Comment, want.Comment) && have.MaxRestart == want.MaxRestart && have.MaxRelocate == want.MaxRelocate &&
		have.Group == want.Group && (s.config.UsesGroups || have.Failback == want.Failback) {
		return nil
	}
	return []step{{"rewrite the HA resource " + sid, func(ctx context.Context) error { return s.api.UpdateHAService(ctx, sid, want) }}}
}

// releases removes what belongs to VMs that are no longer wanted, of which a destroy may have left any part.
func (s *survey) releases() []step {
	var steps []step
	for _, id := range s.members() {
		if !slices.Contains(s.Want.VMs, id) {
			steps = append(steps, step{fmt.Sprintf("take VM %d out of HA", id), func(ctx context.Context) error {
				return s.api.DeleteHAService(ctx, proxmox.HAServiceID(id), len(s.foreignRules(id)) > 0)
			}})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.placements)) {
		if !slices.Contains(s.Want.VMs, id) && len(s.lodgers(s.placements[id])) == 0 {
			steps = append(steps, s.deleteRule(s.placements[id]))
		}
	}
	return steps
}

// lodgers are others' HA resources that someone has put into a group or rule of ours.
func (s *survey) lodgers(rule proxmox.HARule) []string {
	return slices.DeleteFunc(slices.Clone(rule.Services), func(sid string) bool {
		service, ok := s.config.Services[sid]
		return !ok || parseMark(service.Comment).group == s.Want.Name
	})
}

func (s *survey) warnOfLodgers(ctx context.Context) {
	for id, rule := range s.placements {
		if lodgers := s.lodgers(rule); len(lodgers) > 0 && !slices.Contains(s.Want.VMs, id) {
			problem.Warn(ctx, problem.New("Others still use "+title(rule),
				"It is no longer needed here, but is kept for %s. Delete it once they have left it.", strings.Join(lodgers, ", ")))
		}
	}
}

func (s *survey) deleteRule(rule proxmox.HARule) step {
	return step{"delete " + title(rule), func(ctx context.Context) error { return s.api.DeleteHARule(ctx, rule) }}
}

func title(rule proxmox.HARule) string {
	if rule.Kind == proxmox.HAGroup {
		return "the Proxmox HA group " + rule.Name
	}
	return "the HA rule " + rule.Name
}
