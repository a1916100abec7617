package ha

import (
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
)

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
