package node

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
)

// StandingTemplate returns the spec's template, or nothing if this plan has yet to build it.
func (s *Service) StandingTemplate(spec Spec) string {
	if s == nil || s.templatePlanned(spec.Template) {
		return ""
	}
	return spec.Template
}

// NeedsNew tells that this plan has yet to make the spec's template or pool. Terraform does that
// only after it has destroyed the nodes that depend on them.
func (s *Service) NeedsNew(spec Spec) bool {
	return s != nil && (s.templatePlanned(spec.Template) || s.planned.hasPool(spec.Pool))
}

// HasVMNamed is the only sign that a create replaces a tainted node. It says no when it cannot tell.
func (s *Service) HasVMNamed(ctx context.Context, name string) bool {
	if s == nil {
		return false
	}
	listing, err := s.listing(ctx)
	return err == nil && slices.ContainsFunc(listing.GuestsByID(), func(guest proxmox.Guest) bool { return guest.Name == name })
}

// CheckSuccessor keeps a node from being destroyed while the template of its replacement is on a
// host that is down. Whatever else is wrong with the template, the plan has refused.
func (s *Service) CheckSuccessor(ctx context.Context, n Node, template string) error {
	name := n.Spec.KubernetesName()
	if template == "" || drain.RemovalForced(name) {
		return nil
	}
	_, err := s.findTemplate(ctx, template)
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, ErrOutOfReach) {
		return problem.At("template", name+" cannot be replaced now",
			"It was left as it is, since its successor could not be cloned. %s. %s", p.Summary, p.Detail)
	}
	return nil
}
