package bootstrap

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/kubeadm"
)

// Check returns all that Render or the guest would refuse, as far as the known inputs tell. The
// unknown ones are unset in the spec.
func Check(ctx context.Context, spec Spec, unknown problem.Unknown) error {
	n, err := parse(ctx, spec, unknown)
	n.unknown = slices.Concat(unknown, problem.Blamed(err))
	if !n.unknown.Has("distribution") {
		_, renderErr := n.render()
		err = errors.Join(err, n.unknown.DropProblems(renderErr))
	}
	return unknown.DropProblems(err)
}

// checkForGuest finds what would render, and then stop the first boot. It follows dropUnused.
func (n *node) checkForGuest(ctx context.Context) error {
	return errors.Join(kubeadm.CheckDocuments(ctx, "kubeadm_config", n.kubeadmPatches, n.minor), n.checkK3sRegistration())
}
