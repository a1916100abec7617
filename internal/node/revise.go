package node

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
)

// ReviseState returns the node's state under a new spec, and does nothing to its VM. It updates the record where
// the spec only names the same template or cloud-init in another way, so that the node does not become outdated.
func (s *Service) ReviseState(ctx context.Context, n state.Node, desired spec.Node, access members.Access) (*state.Node, error) {
	if n.Record.TakesAsBaseline(desired) {
		// The template may be long gone. If it is not, it may later be named in another way.
		fingerprint := ""
		if fingerprints, _ := s.Inventory.Templates.Fingerprints(ctx, desired.Template); len(fingerprints) > 0 {
			fingerprint = fingerprints[0]
		}
		n.Record.SetBuiltFrom(desired, fingerprint)
	}
	if desired.Template != n.Record.Template && desired.Template != n.Spec.Template {
		fingerprints, err := s.Inventory.Templates.Fingerprints(ctx, desired.Template)
		if err != nil {
			return nil, err
		}
		if slices.Contains(fingerprints, n.Record.TemplateID) {
			n.Record.Template = desired.Template
		}
	}
	s.noteUpgradeInPlace(ctx, &n, desired, access)
	if n.Record.SameCloudInit(desired) {
		n.Record.Revision = desired.CloudInit.Revision
		if n.Record.Recovered {
			n.Record.CloudInit, n.Record.Recovered = n.Record.Digest(desired), false
		}
		n.Record.NoteInputs(desired)
	}
	n.Spec, n.Spec.Settings = desired, desired.Settings.KeepingSizesOf(n.Spec.Settings)
	if n.Record.Version == "" && !n.Outdated() {
		n.Record.Version = desired.Bootstrap.Version
	}
	return &n, nil
}

// CheckNotOnlyMember refuses to rebuild or replace the only member of etcd, whose data would be lost.
func (s *Service) CheckNotOnlyMember(ctx context.Context, desired spec.Node, access members.Access) error {
	if desired.Role != mark.ControlPlane || access.Cluster.Etcd.External {
		return nil
	}
	count, err := s.ClusterView(desired, access).CountControlPlanes(ctx)
	if err == nil && count == 1 {
		return quorum.OnlyMember(desired.Name)
	}
	return nil // If they cannot be counted now, the apply still checks.
}

// noteUpgradeInPlace records a node that already runs the new version as built from the new spec, so that it is
// not rebuilt. A new template still outdates it, unless it is the only control plane, which cannot be rebuilt.
func (s *Service) noteUpgradeInPlace(ctx context.Context, n *state.Node, desired spec.Node, access members.Access) {
	if n.Record.SameVersion(desired) || n.MidRoll() || !version.Same(s.Skew.RunningVersion(ctx, n, access), desired.Bootstrap.Version) {
		return
	}
	problem.Warn(ctx, problem.At(spec.VersionAttribute, desired.Name+" runs Kubernetes "+desired.Bootstrap.Version+" already",
		"It is taken as upgraded in place, and is not rebuilt for it. Other changes to its cloud_init in this apply reach it only with a later rebuild."))
	if desired.Template != n.Record.Template && s.CheckNotOnlyMember(ctx, desired, access) == nil {
		desired.Template = n.Record.Template
	}
	n.Record.SetBuiltFrom(desired, n.Record.TemplateID)
}
