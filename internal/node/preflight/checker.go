// Package preflight checks at plan what an apply would do to a node, so that it fails before anything is changed,
// and warns of restarts, rebuilds and removals.
//
// Start at CheckNew (create.go) or CheckChange (change.go), which judge one node. CheckCluster (cluster.go) judges
// the plans of all nodes together. An error at plan also blocks -replace and destroy, so only what the
// configuration got wrong is an error. Trouble in Proxmox, such as a host that is down, is a warning.
package preflight

import (
	"context"
	"slices"
	"sync"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

// Checker judges the plans of the nodes in one Proxmox cluster.
type Checker struct {
	nodes     *node.Service
	inventory *inventory.Inventory

	changes clusterChanges

	mu sync.Mutex
	// controlPlanes has the names planned so far, by cluster.
	controlPlanes map[string]map[string]bool
}

// New returns a Checker for one plan.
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
