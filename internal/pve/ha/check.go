package ha

import (
	"context"
	"errors"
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
	c := &checker{reconciler: r, applying: applying}
	if err := r.Want.Validate(); err != nil {
		return err
	}
	c.checkPredecessor(ctx)
	c.checkHosts(ctx)
	c.checkAntiAffinity(ctx)
	if len(c.errs) > 0 {
		return errors.Join(c.errs...)
	}
	cache, orders := newHostCache(r), r.orders()
	for _, v := range r.vms {
		if p := c.unusable(v); p != nil {
			c.failOrWarn(ctx, c.adds(v.ID), p)
			continue
		}
		c.checkForeignRules(ctx, v, orders[v.ID])
		if v.settings == nil {
			c.checkUnreadable(ctx, v)
		} else if err := c.checkCanStart(ctx, cache, v); err != nil {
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
