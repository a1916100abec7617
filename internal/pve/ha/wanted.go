package ha

import (
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
)

// orders returns the rotation, in which a VM keeps its order for as long as the hosts are the same.
func (s *survey) orders() map[int][]string {
	if !s.Want.rotates() || len(s.hosts) == 0 {
		return nil
	}
	kept := map[int][]string{}
	for _, id := range s.Want.VMs {
		m := parseMark(s.placements[id].Comment)
		// A group outlives its VM, and its order is not for the next one with that id.
		if !s.joins(id) && m.claim == s.Record.Claim && slices.Equal(slices.Sorted(slices.Values(m.order)), s.hosts) {
			kept[id] = m.order
		}
	}
	return rotate(s.hosts, s.locations(), kept)
}

// wantedPlacement gives all hosts one priority under anti_affinity, as Proxmox demands.
func (s *survey) wantedPlacement(id int, order []string) proxmox.HARule {
	rule := proxmox.HARule{
		Name: ruleName(s.Want.Name, id), Kind: proxmox.HANodeAffinity, Services: []string{proxmox.HAServiceID(id)},
		Comment: entryMark{s.Want.Name, s.Record.Claim, id, order}.String(), Strict: len(s.Want.Hosts) > 0, Priorities: map[string]int{},
	}
	if have, ok := s.placements[id]; ok {
		rule.Name = have.Name
	}
	if s.config.UsesGroups {
		rule.Kind, rule.Failback = proxmox.HAGroup, s.Want.Failback
	}
	for _, host := range s.hosts {
		rule.Priorities[host] = s.Want.Priorities[host]
	}
	for i, host := range order {
		rule.Priorities[host] = len(order) - i
	}
	return rule
}

func (s *survey) wantedService(placement proxmox.HARule) proxmox.HAService {
	service := proxmox.HAService{
		Comment:    entryMark{group: s.Want.Name, claim: s.Record.Claim}.String(),
		MaxRestart: s.Want.MaxRestart, MaxRelocate: s.Want.MaxRelocate, Failback: s.Want.Failback,
	}
	if s.config.UsesGroups {
		service.Group = placement.Name
	}
	return service
}

// wantedApart is nil for a lone VM too, since Proxmox does not accept a rule with one member.
func (s *survey) wantedApart() *proxmox.HARule {
	if !s.Want.AntiAffinity || len(s.Want.VMs) < 2 {
		return nil
	}
	rule := &proxmox.HARule{
		Name: ruleName(s.Want.Name, 0), Kind: proxmox.HAApart, Comment: entryMark{group: s.Want.Name, claim: s.Record.Claim}.String(),
	}
	for _, id := range s.Want.VMs {
		rule.Services = append(rule.Services, proxmox.HAServiceID(id))
	}
	slices.Sort(rule.Services)
	return rule
}
