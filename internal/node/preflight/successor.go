package preflight

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

// ExistingTemplate returns the spec's template, or nothing if this plan has yet to build it.
func (s *Checker) ExistingTemplate(desired spec.Node) string {
	if s == nil || s.inventory.Templates.IsPlanned(desired.Template) {
		return ""
	}
	return desired.Template
}

// ReplacesVM tells whether a VM has a node's name, which is the only sign that its create replaces a tainted node.
// It says no when it cannot tell.
func (s *Checker) ReplacesVM(ctx context.Context, name string) bool {
	if s == nil {
		return false
	}
	listing, err := s.inventory.Listing(ctx)
	return err == nil && slices.ContainsFunc(listing.GuestsByID(), func(guest proxmox.Guest) bool { return guest.Name == name })
}

// AwaitsTemplateOrPool tells that this plan has yet to make the spec's template or pool. Terraform does that
// only after it has destroyed the nodes that depend on them.
func (s *Checker) AwaitsTemplateOrPool(desired spec.Node) bool {
	return s != nil && (s.inventory.Templates.IsPlanned(desired.Template) || s.inventory.Plan.HasPool(desired.Pool))
}
