package ha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// checkReach refuses what would leave HA unable to start a VM. For a member that has changed since
// it joined there is only a warning, so that the rest of the group can still be looked after.
func (c *checker) checkReach(ctx context.Context, r *reach, v vm) error {
	if c.joins(v.ID) && len(c.hosts) > 0 && !slices.Contains(c.hosts, v.Host) {
		c.stop(ctx, c.adds(v.ID), problem.At("hosts", fmt.Sprintf("VM %d is on a host that is not allowed", v.ID),
			"HA would move it off %s at once. Add that to hosts, or migrate the VM to one of %s first.", v.Host, strings.Join(c.hosts, ", ")))
		return nil
	}
	obstacles, unchecked, err := r.obstacles(ctx, v)
	if err != nil {
		return err
	}
	if len(unchecked) > 0 && c.joins(v.ID) {
		problem.Warn(ctx, problem.At("vm_ids", fmt.Sprintf("VM %d may be unable to start on another host", v.ID),
			"The plan could not check %s.", strings.Join(unchecked, "; ")))
	}
	for _, o := range obstacles {
		p := problem.At("vm_ids", fmt.Sprintf("VM %d could not start on %s", v.ID, strings.Join(o.hosts, ", ")),
			"%s, or remove %s from vm_ids.", o.text, v.Name)
		newHost := slices.ContainsFunc(o.hosts, func(host string) bool {
			_, had := c.placements[v.ID].Priorities[host]
			return !had
		})
		if edited := c.adds(v.ID) || newHost && c.editsHosts(); edited || c.joins(v.ID) {
			c.stop(ctx, edited, p)
		} else {
			problem.Warn(ctx, p)
		}
	}
	return nil
}
