package preflight

import (
	"context"
	"errors"
	"net/netip"
	"reflect"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
)

// WarnOfFirewall warns at plan that a firewall will have no effect, will shut the node out, or will delete rules.
// before is nil for a new node.
func (c *Checker) WarnOfFirewall(ctx context.Context, before *state.Node, desired spec.Node) {
	if desired.Firewall == nil {
		return
	}
	edited := before == nil || !reflect.DeepEqual(before.Spec.Firewall, desired.Firewall)
	on, err := c.inventory.DatacenterFirewallOn(ctx)
	switch {
	case err == nil && !on:
		problem.Warn(ctx, problem.At("firewall", "The datacenter firewall is off",
			"No VM's rules have any effect until it is on. The provider never switches it on, since that also filters the hosts. "+
				"Allow your own access to them, then enable it under Datacenter > Firewall > Options."))
	case err != nil && edited:
		if proxmox.IsForbidden(err) {
			err = errors.New("the credentials lack the privilege")
		}
		problem.Warn(ctx, problem.At("firewall", "The datacenter firewall may be off",
			"No VM's rules have any effect unless it is on, and its switch cannot be read: %w. "+
				"Look under Datacenter > Firewall > Options, or grant Sys.Audit on /.", err))
	}
	if !edited {
		return
	}
	v4, v6 := desired.StaticAddresses()
	for _, text := range addressing.Known(v4, v6) {
		if address, err := netip.ParseAddr(text); err == nil && !desired.Firewall.Admits(address, 0) {
			problem.Warn(ctx, problem.At("firewall.cluster_cidrs", desired.Name+" is outside its cluster's networks",
				"Nodes with these rules drop what it sends from %s. Add its network to cluster_cidrs.", address))
		}
	}
	if before == nil {
		return
	}
	// A refresh has not seen the rules on ports that only this edit takes over. The apply reports a failure.
	if rules, _, err := c.inventory.API.FirewallRules(ctx, proxmox.VM{Host: before.Host, ID: before.ID}); err == nil {
		node.WarnOfDisplacedRules(ctx, desired, rules)
	}
}
