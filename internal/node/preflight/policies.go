package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/firewall"
)

// checkNewPolicies checks a new node against the datacenter's tag policy, IP sets and aliases.
func (c *Checker) checkNewPolicies(ctx context.Context, desired spec.Node, candidates *schedule.Candidates, unknown spec.Unknown) error {
	eligible := candidates.Eligible()
	if len(eligible) == 0 {
		return nil
	}
	template := eligible[0].Template
	err := c.checkReferences(ctx, template.VM, desired.Firewall.References())
	if desired.Tags == nil || unknown["tags"] {
		return err
	}
	return errors.Join(err, c.checkTags(ctx, template.Settings, desired.Tags))
}

// checkEditedPolicies is checkNewPolicies for what an edit adds or removes.
func (c *Checker) checkEditedPolicies(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) error {
	at := proxmox.VM{Host: before.Host, ID: before.ID}
	added := slices.DeleteFunc(desired.Firewall.References(), func(r firewall.Reference) bool {
		return slices.Contains(before.Spec.Firewall.References(), r)
	})
	errs := []error{c.checkReferences(ctx, at, added)}
	if !unknown["tags"] && !slices.Equal(before.Spec.Tags, desired.Tags) {
		have := proxmox.Settings{"tags": strings.Join(before.Spec.Tags, ";")}
		if before.Spec.Tags == nil { // A refresh reads only what is set.
			have, _ = c.inventory.Config(ctx, proxmox.Guest{Host: at.Host, ID: at.ID})
		}
		errs = append(errs, c.checkTags(ctx, have, desired.Tags))
	}
	newDisks := !maps.Equal(before.Spec.DataDisks, desired.DataDisks) && !unknown["data_disks"]
	if newDisks {
		errs = append(errs, c.checkReplicable(ctx, before, desired))
	}
	return errors.Join(errs...)
}

// checkTags refuses a change of tags that the datacenter keeps for its administrators.
func (c *Checker) checkTags(ctx context.Context, have proxmox.Settings, wanted []string) error {
	change := have.TagChange(wanted)
	if change == nil {
		return nil
	}
	datacenter, err := c.inventory.Datacenter(ctx)
	guarded := datacenter.GuardedTags(have.Tags(), datacenter.SpellTags(have.Tags(), change.Tags()))
	if err != nil || len(guarded) == 0 {
		return err
	}
	if privileged, err := c.inventory.HasPrivilege(ctx, "/", "Sys.Modify"); privileged || err != nil {
		return err
	}
	if i := slices.IndexFunc(guarded, func(tag string) bool { return slices.Contains(have.Tags(), tag) }); i >= 0 {
		return problem.At("tags", "These credentials may not remove the tag "+guarded[i],
			"The VM or its template has it, and the datacenter's Registered Tags or User Tag Access keep it for those with Sys.Modify on /. Add it to tags, or grant that.")
	}
	return problem.At("tags", "These credentials may not set the tag "+guarded[0],
		"The datacenter's Registered Tags or User Tag Access keep it for those with Sys.Modify on /. Allow it under Datacenter > Options, "+
			"grant that privilege, or choose from: %s.", problem.Choices(datacenter.AllowedTags))
}

// checkReferences refuses an IP set or an alias that does not exist. The VM is the node's or its template, and zero
// if that is yet to be built. It is asked only for what the datacenter's list, which all nodes share, does not settle.
func (c *Checker) checkReferences(ctx context.Context, vm proxmox.VM, references []firewall.Reference) error {
	references = slices.DeleteFunc(references, c.isOfPlannedVNet)
	var names []proxmox.FirewallName
	var err error
	for _, asked := range []proxmox.VM{{}, vm} {
		if len(references) == 0 {
			return nil
		}
		names, err = c.inventory.FirewallNames(ctx, asked)
		references = slices.DeleteFunc(references, func(r firewall.Reference) bool { return r.IsAmong(names) })
	}
	var errs []error
	for _, r := range references {
		if err == nil {
			errs = append(errs, r.Unknown(names))
		} else {
			problem.Warn(ctx, problem.At("firewall", "The firewall source "+r.String()+" cannot be checked",
				"If Proxmox has no IP set or alias of that name, the apply fails. Listing them takes Sys.Audit on /: %w", err))
		}
	}
	return errors.Join(errs...)
}

// isOfPlannedVNet tells whether SDN will make the set for a VNet of this plan.
func (c *Checker) isOfPlannedVNet(r firewall.Reference) bool {
	vnet, kind, _ := strings.Cut(r.Name, "-")
	_, planned := c.inventory.Plan.VNet(vnet)
	return planned && r.IsSet && (r.Scope == "" || r.Scope == "sdn") && slices.Contains([]string{"all", "gateway", "no-gateway", "dhcp"}, kind)
}

// checkReplicable refuses a new disk that Proxmox would not add to a VM with a replication job.
func (c *Checker) checkReplicable(ctx context.Context, before state.Node, desired spec.Node) error {
	listing, err := c.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		storage, known := listing.Storage(desired.DataDisks[name].Storage, before.Host)
		if _, exists := before.Spec.DataDisks[name]; exists || !known || storage.Shared || storage.Replicates() {
			continue
		}
		jobs, err := c.inventory.ReplicationJobs(ctx)
		if err != nil || len(jobs[before.ID]) == 0 {
			return err
		}
		return problem.At(spec.DataDiskAttribute(name, "storage"), "Storage "+storage.Name+" cannot be replicated",
			"VM %d has the replication job %s, so Proxmox gives it disks only on ZFS or on shared storage. Choose one of those.", before.ID, jobs[before.ID][0].ID)
	}
	return nil
}
