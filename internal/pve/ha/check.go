package ha

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// checker gathers what stands in a change's way.
type checker struct {
	*reconciler
	applying bool
	errs     []error
	// The hosts' bridges, files and devices are asked for only once.
	bridges  map[string]map[string]proxmox.Bridge
	files    map[[3]string][]string
	mappings map[proxmox.Bus]map[string]proxmox.Mapping
}

// failOrWarn fails the apply. It fails the plan only if the user's edit is to blame, since an error
// there would also block a destroy.
func (c *checker) failOrWarn(ctx context.Context, edited bool, p *problem.Problem) {
	if edited || c.applying {
		c.errs = append(c.errs, p)
	} else {
		problem.Warn(ctx, p)
	}
}

func (r *reconciler) check(ctx context.Context, applying bool) error {
	c := &checker{reconciler: r, applying: applying, bridges: map[string]map[string]proxmox.Bridge{}, files: map[[3]string][]string{}}
	c.mappings = map[proxmox.Bus]map[string]proxmox.Mapping{}
	if err := r.Want.Validate(); err != nil {
		return err
	}
	c.checkPredecessor(ctx)
	c.checkHosts(ctx)
	c.checkAntiAffinity(ctx)
	if len(c.errs) > 0 {
		return errors.Join(c.errs...)
	}
	orders := r.orders()
	for _, v := range r.vms {
		if p := c.unusable(v); p != nil {
			c.failOrWarn(ctx, c.adds(v.ID), p)
			continue
		}
		c.checkForeignRules(ctx, v, orders[v.ID])
		if v.settings == nil {
			c.checkUnreadable(ctx, v)
		} else if err := c.checkCanStart(ctx, v); err != nil {
			return err
		}
	}
	return errors.Join(c.errs...)
}

// checkPredecessor lets a create take over from one that was interrupted, or that it replaces.
func (c *checker) checkPredecessor(ctx context.Context) {
	if c.Before != nil || len(c.services) == 0 || c.Want.Pending > 0 {
		return
	}
	for _, id := range c.members() {
		if !slices.Contains(c.Want.VMs, id) && !c.replaced(id) {
			// The plan cannot tell a tainted group, which is destroyed first, from someone else's.
			c.failOrWarn(ctx, false, problem.At("name", "The HA group "+c.Want.Name+" already exists",
				"It holds VM %d, which vm_ids does not, so it may be someone else's. If it is not yours, choose another name. %s",
				id, problem.ImportHint("pve_ha_group", c.Want.Name)))
			return
		}
	}
	if c.applying {
		problem.Warn(ctx, problem.At("name", "The HA group "+c.Want.Name+" is taken over",
			"An earlier create had put VMs %v under HA with this name. They are managed here from now on, and no longer by any other state.", c.members()))
	}
}

func (c *checker) replaced(id int) bool {
	return c.Replaces != "" && parseMark(c.config.Services[proxmox.HAServiceID(id)].Comment).claim == c.Replaces
}

func (c *checker) checkHosts(ctx context.Context) {
	known := c.listing.HostNames()
	check := func(attribute string, hosts []string) {
		for _, host := range hosts {
			if !slices.Contains(known, host) {
				c.failOrWarn(ctx, c.editsHosts(), problem.At(attribute, "Unknown host "+host, "The cluster has no such host. Choose from: %s.", strings.Join(known, ", ")))
			}
		}
	}
	check("hosts", c.Want.Hosts)
	check("priorities", slices.Sorted(maps.Keys(c.Want.Priorities)))
}

func (c *checker) checkAntiAffinity(ctx context.Context) {
	if !c.Want.AntiAffinity {
		return
	}
	edited := c.editsHosts() || !c.Before.AntiAffinity || c.Want.Pending > 0 || slices.ContainsFunc(c.Want.VMs, c.adds)
	switch count := len(c.Want.VMs) + c.Want.Pending; {
	case c.config.UsesGroups:
		c.failOrWarn(ctx, edited, problem.At("anti_affinity", "This cluster cannot keep VMs apart",
			"It uses HA groups, which know nothing of other VMs. That takes the rules of Proxmox 9, which begin once every host is upgraded and online. "+
				"Remove anti_affinity until then: the rotating priorities already send VMs to different hosts."))
	case count > len(c.hosts):
		c.failOrWarn(ctx, edited, problem.At("anti_affinity", "The VMs of "+c.Want.Name+" cannot be kept apart",
			"%d VMs need as many hosts, and there are %d: %s. Allow more hosts, or remove anti_affinity.", count, len(c.hosts), strings.Join(c.hosts, ", ")))
	case count > 1 && c.antiAffinity == nil:
		if p := c.nameTaken(0); p != nil {
			c.failOrWarn(ctx, edited, p)
		}
	}
}

func (c *checker) nameTaken(id int) *problem.Problem {
	for _, rule := range c.foreign {
		if rule.Name == ruleName(c.Want.Name, id) {
			return problem.At("name", "The name of "+describeRule(rule)+" is taken",
				"It lacks this group's mark in its comment, so it is left alone. Delete it in Proxmox, or choose another name.")
		}
	}
	return nil
}

// checkUnreadable accepts a member whose host is down: that is the very time at which HA is at work.
func (c *checker) checkUnreadable(ctx context.Context, v vm) {
	switch {
	case !c.isJoining(v.ID):
	case v.Host == "":
		c.failOrWarn(ctx, false, problem.At("vm_ids", fmt.Sprintf("VM %d is not there", v.ID),
			"It does not exist, or VM.Audit on /vms/%d is missing. Unless this run creates it first, remove it from vm_ids or grant that privilege.", v.ID))
	default:
		c.failOrWarn(ctx, false, problem.At("vm_ids", fmt.Sprintf("VM %d cannot be put under HA now", v.ID),
			"Its host %s is down, or the VM is moving. Apply again when it answers, or remove it from vm_ids.", v.Host))
	}
}

// unusable says why a VM is not this group's to manage, if it is not.
func (c *checker) unusable(v vm) *problem.Problem {
	sid := proxmox.HAServiceID(v.ID)
	refuse := func(summary, format string, args ...any) *problem.Problem {
		return problem.At("vm_ids", fmt.Sprintf("VM %d %s", v.ID, summary), format, args...)
	}
	service, managed := c.config.Services[sid]
	switch owner, earlier := parseMark(service.Comment).group, c.Record.Members[v.ID]; {
	case v.container || v.settings.IsTemplate():
		return refuse("is a template or a container", "Only VMs that can run belong in the group. Remove it from vm_ids.")
	case v.settings != nil && !v.isOrReplaces(earlier):
		return refuse("is another VM now", "The id was %q's and has gone to %q, which is left alone. Remove it from vm_ids. "+
			"If the new VM does belong here, apply and then add it again.", earlier.Name, v.Name)
	case c.replaced(v.ID) || !managed || !c.isJoining(v.ID):
	case owner == c.Want.Name:
		return refuse("has been taken over", "Another state has created a group named %s with it. Remove this resource from one of the two with "+
			"`state rm`; to keep it here, import it afterwards.", owner)
	case owner != "":
		return refuse("is in the HA group "+owner, "A VM can be in one group only. Remove it from that pve_ha_group and apply, then add it here.")
	default:
		return refuse("is already under HA", "Its HA resource was not made here, so it is left alone. Remove it from vm_ids, "+
			"or run `ha-manager remove %s`, which leaves the VM running.", sid)
	}
	if _, placed := c.placements[v.ID]; placed {
		return nil
	}
	return c.nameTaken(v.ID)
}

// checkForeignRules looks only at a VM whose rule is to be written, since that is when Proxmox refuses.
func (c *checker) checkForeignRules(ctx context.Context, v vm, order []string) {
	want := c.wantedPlacement(v.ID, order)
	if !c.replaced(v.ID) && len(c.writeRule(c.placement(v.ID), want)) == 0 {
		return
	}
	ranked := len(slices.Compact(slices.Sorted(maps.Values(want.Priorities)))) > 1
	for _, rule := range c.foreignRules(v.ID) {
		leaving := c.Replaces != "" && parseMark(rule.Comment).claim == c.Replaces
		if !rule.Disabled && !leaving && (rule.Kind == proxmox.HANodeAffinity || ranked) {
			c.failOrWarn(ctx, c.adds(v.ID) || c.editsHosts() || c.Before.AntiAffinity != c.Want.AntiAffinity,
				problem.At("vm_ids", fmt.Sprintf("VM %d is in %s", v.ID, describeRule(rule)),
					"That rule was not made here, and Proxmox cannot enforce it together with this group's priorities. "+
						"Take the VM out of that rule, or out of vm_ids."))
		}
	}
}

// checkCanStart refuses what would leave HA unable to start a VM. For a member that has changed since
// it joined there is only a warning, so that the rest of the group can still be looked after.
func (c *checker) checkCanStart(ctx context.Context, v vm) error {
	if c.isJoining(v.ID) && len(c.hosts) > 0 && !slices.Contains(c.hosts, v.Host) {
		c.failOrWarn(ctx, c.adds(v.ID), problem.At("hosts", fmt.Sprintf("VM %d is on a host that is not allowed", v.ID),
			"HA would move it off %s at once. Add that to hosts, or migrate the VM to one of %s first.", v.Host, strings.Join(c.hosts, ", ")))
		return nil
	}
	start := &startCheck{checker: c, vm: v}
	if err := start.run(ctx); err != nil {
		return err
	}
	if len(start.unchecked) > 0 && c.isJoining(v.ID) {
		problem.Warn(ctx, problem.At("vm_ids", fmt.Sprintf("VM %d may be unable to start on another host", v.ID),
			"The plan could not check %s.", strings.Join(start.unchecked, "; ")))
	}
	for _, o := range start.obstacles {
		p := problem.At("vm_ids", fmt.Sprintf("VM %d could not start on %s", v.ID, strings.Join(o.hosts, ", ")),
			"%s, or remove %s from vm_ids.", o.text, v.Name)
		newHost := slices.ContainsFunc(o.hosts, func(host string) bool {
			_, had := c.placements[v.ID].Priorities[host]
			return !had
		})
		if edited := c.adds(v.ID) || newHost && c.editsHosts(); edited || c.isJoining(v.ID) {
			c.failOrWarn(ctx, edited, p)
		} else {
			problem.Warn(ctx, p)
		}
	}
	return nil
}
