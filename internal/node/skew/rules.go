package skew

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// checkStep refuses a downgrade, and a control plane that skips a minor version. A worker gets a new disk, so it
// may catch up with the control planes in one step, within what checkFit allows.
func checkStep(desired spec.Node, runs string) error {
	have, known := version.Parse(runs)
	want, wanted := version.Parse(desired.Bootstrap.Version)
	switch {
	case !known || !wanted:
	case want.Compare(have) < 0:
		return problem.At(spec.VersionAttribute, desired.Name+" cannot be downgraded",
			"It runs Kubernetes %s, and there is no way back to %s but a snapshot from before the upgrade. Set kubernetes_version to %[1]s or later.", have, want)
	case want.Minor > have.Minor+1 && desired.Role == mark.ControlPlane:
		return skipsMinorError(desired, desired.Name, have, want)
	}
	return nil
}

func skipsMinorError(desired spec.Node, who string, have, want version.Version) error {
	return problem.At(spec.VersionAttribute, desired.Name+" cannot skip a minor version",
		"%s runs Kubernetes %s, and %s is more than one minor version on. Upgrade all control planes to 1.%d first.", who, have, want, have.Minor+1)
}

// checkFit refuses a new boot disk whose version cannot work with those of the control planes, which are given by name.
func checkFit(desired spec.Node, controlPlanes map[string]string) error {
	want, wanted := version.Parse(desired.Bootstrap.Version)
	for _, name := range slices.Sorted(maps.Keys(controlPlanes)) {
		have, known := version.Parse(controlPlanes[name])
		switch {
		case !wanted || !known || name == desired.Name:
		case desired.Role == mark.ControlPlane && want.Minor > have.Minor+1:
			return skipsMinorError(desired, name, have, want)
		case desired.Role == mark.ControlPlane && want.Minor < have.Minor:
			return problem.At(spec.VersionAttribute, desired.Name+" would downgrade the control plane",
				"%s has Kubernetes %s, and a control plane at %s cannot join it. Set kubernetes_version to %[2]s.", name, have, want)
		case desired.Role == mark.ControlPlane:
		case want.Ahead(have):
			return aheadError(desired, name, have, want, len(controlPlanes) == 1)
		case want.TooFarBehind(have):
			return problem.At(spec.VersionAttribute, desired.Name+" would be too far behind the control planes",
				"%s has Kubernetes %s, and a kubelet may be at most %d minor versions older. Set kubernetes_version to 1.%d or later.", name, have, version.MaxSkew, have.Minor-version.MaxSkew)
		}
	}
	return nil
}

func aheadError(desired spec.Node, who string, have, want version.Version, lone bool) error {
	how := "To do both in one apply, give the control planes rollout.rebuild and the workers a depends_on that names them."
	if lone {
		how = "A lone control plane cannot be rebuilt: upgrade it in place, as \"A lone control plane\" in the distributions guide shows, and then plan again."
	}
	return problem.At(spec.VersionAttribute, desired.Name+" would be ahead of the control planes",
		"%s has Kubernetes %s, and a kubelet may not be newer. Set kubernetes_version to %[2]s, or upgrade the control planes to %[3]s first. %[4]s\n\n"+
			"A destroy checks the configuration too, so set kubernetes_version to %[2]s before one.", who, have, want, how)
}

func checkDistribution(desired spec.Node, who, have string) error {
	if want := desired.Bootstrap.Distribution; have == "" || want == "" || have == want {
		return nil
	}
	return problem.Refuse("bootstrap.distribution", "The distribution of cluster "+desired.Cluster+" cannot change",
		"%s runs %s, which %s cannot join or take over. Set distribution back to %[2]q. To change it, destroy this cluster with that setting first, or add a second cluster beside it, with resources or a module call of its own.",
		who, have, desired.Bootstrap.Distribution)
}
