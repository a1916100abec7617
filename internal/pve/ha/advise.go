package ha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// advise warns of what Proxmox accepts, but the user would regret.
func (r *reconciler) advise(ctx context.Context) {
	r.adviseOnSpareHosts(ctx)
	r.adviseOnRoles(ctx)
	r.adviseOnEnforcement(ctx)
	r.adviseOnMoves(ctx)
	r.adviseOnReplication(ctx)
}

func (r *reconciler) adviseOnSpareHosts(ctx context.Context) {
	summary := "The HA group " + r.Want.Name + " has no host to recover to"
	switch count := len(r.Want.VMs) + r.Want.Pending; {
	case len(r.hosts) == 1:
		problem.Warn(ctx, problem.At("hosts", summary, "Only %s is allowed, so its VMs stay down for as long as it does. Allow another host.", r.hosts[0]))
	case r.Want.AntiAffinity && count == len(r.hosts):
		problem.Warn(ctx, problem.At("anti_affinity", summary,
			"%d VMs fill all %[1]d hosts, and Proxmox never relaxes the rule. A VM whose host fails stays down, and none can be migrated for maintenance. "+
				"Allow one more host, or remove anti_affinity.", count))
	case r.Want.Pending > 0 || slices.ContainsFunc(r.vms, func(v vm) bool { return v.settings == nil }):
	default:
		at := r.locations()
		if c, ok := findCrowding(r.hosts, at, r.orders()); ok && r.listing.Online(c.free) && r.listing.Online(c.onto) {
			problem.Warn(ctx, problem.New("The host orders of "+r.Want.Name+" are out of date",
				"VMs have come or moved since VM %d got its order. If %s failed it would join another on %s, although %s is free. "+
					"Apply with -replace for this pve_ha_group to work them out afresh; no VM is stopped or moved.", c.vm, at[c.vm], c.onto, c.free))
		}
	}
}

func (r *reconciler) adviseOnRoles(ctx context.Context) {
	var workers []string
	first := map[[2]string]vm{}
	for _, v := range r.vms {
		place := [2]string{v.Cluster, v.Host}
		switch other, shared := first[place]; {
		case v.role == mark.Worker:
			workers = append(workers, v.Name)
		case v.role != mark.ControlPlane:
		case shared:
			problem.Warn(ctx, problem.At("vm_ids", "Two control planes of "+v.Cluster+" are on "+v.Host,
				"%s and %s would fail together, which can cost etcd its quorum. Move one when another host is free: "+
					"`ha-manager migrate vm:%d HOST`.", other.Name, v.Name, v.ID))
		default:
			first[place] = v
		}
	}
	if len(workers) > 0 {
		problem.Warn(ctx, problem.At("vm_ids", "The HA group "+r.Want.Name+" holds workers",
			"Kubernetes already moves the pods of %s when a host fails. HA would restart them in another zone, with volumes that are wanted "+
				"elsewhere by then. Keep vm_ids to control planes.", strings.Join(workers, ", ")))
	}
}

func (r *reconciler) adviseOnEnforcement(ctx context.Context) {
	for _, rule := range r.rules() {
		// A destroyed VM may have left the rule with one member, on its way out.
		if len(rule.Errors) > 0 && (rule.Kind != proxmox.HAApart || r.wantedAntiAffinity() != nil) {
			problem.Warn(ctx, problem.New("Proxmox does not enforce "+describeRule(rule),
				"It says: %s. If this plan does not repair that, change the other rule that names these VMs; `ha-manager rules config` lists all.",
				strings.Join(rule.Errors, "; ")))
		}
	}
	for _, id := range r.Want.VMs {
		if state := r.services[id].State; state == "ignored" || state == "disabled" {
			problem.Warn(ctx, problem.At("vm_ids", fmt.Sprintf("HA would not recover VM %d", id),
				"Its HA resource has been set to %s, which this group does not change. To end that, run `ha-manager set vm:%d --state started`. "+
					"Starting a disabled VM, as its own resource may in this apply, ends it too.", state, id))
		}
	}
}

// adviseOnMoves names the migrations that the configuration asks for.
func (r *reconciler) adviseOnMoves(ctx context.Context) {
	orders, taken := r.orders(), map[string]int{}
	for _, v := range r.vms {
		if v.settings == nil {
			continue
		}
		priorities := r.wantedPlacement(v.ID, orders[v.ID]).Priorities
		better := func(host string) bool { return r.listing.Online(host) && priorities[host] > priorities[v.Host] }
		summary := fmt.Sprintf("HA will move VM %d off %s", v.ID, v.Host)
		switch {
		case !slices.Contains(r.hosts, v.Host):
			problem.Warn(ctx, problem.At("hosts", summary, "That host is not in hosts. Add it to keep the VM there."))
		case r.Want.AntiAffinity && taken[v.Host] != 0:
			problem.Warn(ctx, problem.At("anti_affinity", fmt.Sprintf("HA will move VM %d or %d off %s", taken[v.Host], v.ID, v.Host),
				"Each shares the host with the other, so one must go. Migrate one first to choose which, and where."))
		case r.Want.Failback && slices.ContainsFunc(r.hosts, better):
			problem.Warn(ctx, problem.At("failback", summary, "A host with a higher priority is up. Remove failback to keep the VM where it is."))
		}
		taken[v.Host] = v.ID
	}
}
