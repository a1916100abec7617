// Package preflight checks at plan what an apply would do to a node, so that it fails before anything is changed,
// and warns of restarts, rebuilds and removals.
//
// Start at CheckNew (create.go) or CheckChange (change.go), which judge one node. CheckCluster (cluster.go) judges
// the plans of all nodes together. An error at plan also blocks -replace and destroy, so only what the
// configuration got wrong is an error. Trouble in Proxmox, such as a host that is down, is a warning.
package preflight

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"sync"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
)

// Checker judges the plans of the nodes in one Proxmox cluster, for one plan.
type Checker struct {
	nodes     *node.Service
	inventory *inventory.Inventory

	changes clusterChanges

	mu sync.Mutex
	// controlPlanes has the names planned so far, by cluster.
	controlPlanes map[string]map[string]bool
	// attachments are the planned NICs on networks that may keep nodes apart.
	attachments []attachment
}

func New(nodes *node.Service) *Checker {
	return &Checker{nodes: nodes, inventory: nodes.Inventory, controlPlanes: map[string]map[string]bool{}}
}

// ExistingTemplate returns the spec's template, or nothing if this plan has yet to build it.
func (c *Checker) ExistingTemplate(desired spec.Node) string {
	if c == nil || c.inventory.Templates.IsPlanned(desired.Template) {
		return ""
	}
	return desired.Template
}

// ReplacesVM tells whether a VM has a node's name, which is the only sign that its create replaces a tainted node.
// It says no when it cannot tell.
func (c *Checker) ReplacesVM(ctx context.Context, name string) bool {
	if c == nil {
		return false
	}
	listing, err := c.inventory.Listing(ctx)
	return err == nil && slices.ContainsFunc(listing.GuestsByID(), func(guest proxmox.Guest) bool { return guest.Name == name })
}

// AwaitsTemplateOrPool tells that this plan has yet to make the spec's template or pool. Terraform does that only
// after it has destroyed the nodes that depend on them.
func (c *Checker) AwaitsTemplateOrPool(desired spec.Node) bool {
	return c != nil && (c.inventory.Templates.IsPlanned(desired.Template) || c.inventory.Plan.HasPool(desired.Pool))
}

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
