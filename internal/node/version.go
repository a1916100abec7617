package node

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/version"
)

const versionAttribute = "bootstrap.kubernetes_version"

// checkStep refuses what one node cannot go to from the version that it runs. A worker gets a new
// disk, so it may catch up with the control planes in one step: checkFit bounds that.
func checkStep(spec Spec, runs string) error {
	have, known := version.Parse(runs)
	want, wanted := version.Parse(spec.Bootstrap.Version)
	switch {
	case !known || !wanted:
	case want.Compare(have) < 0:
		return problem.At(versionAttribute, spec.Name+" cannot be downgraded",
			"It runs Kubernetes %s, and there is no way back to %s but a snapshot from before the upgrade. Set kubernetes_version to %[1]s or later.", have, want)
	case want.Minor > have.Minor+1 && spec.Role == ControlPlane:
		return skipsMinor(spec, spec.Name, have, want)
	}
	return nil
}

func skipsMinor(spec Spec, who string, have, want version.Version) error {
	return problem.At(versionAttribute, spec.Name+" cannot skip a minor version",
		"%s runs Kubernetes %s, and %s is more than one minor version on. Upgrade all control planes to 1.%d first.", who, have, want, have.Minor+1)
}

// checkFit refuses a new disk whose version cannot work with the control planes', given by name.
func checkFit(spec Spec, controlPlanes map[string]string) error {
	want, wanted := version.Parse(spec.Bootstrap.Version)
	for _, name := range slices.Sorted(maps.Keys(controlPlanes)) {
		have, known := version.Parse(controlPlanes[name])
		switch {
		case !wanted || !known || name == spec.Name:
		case spec.Role == ControlPlane && want.Minor > have.Minor+1:
			return skipsMinor(spec, name, have, want)
		case spec.Role == ControlPlane && want.Minor < have.Minor:
			return problem.At(versionAttribute, spec.Name+" would downgrade the control plane",
				"%s has Kubernetes %s, and a control plane at %s cannot join it. Set kubernetes_version to %[2]s.", name, have, want)
		case spec.Role == ControlPlane:
		case want.Ahead(have):
			return ahead(spec, name, have, want, len(controlPlanes) == 1)
		case want.TooFarBehind(have):
			return problem.At(versionAttribute, spec.Name+" would be too far behind the control planes",
				"%s has Kubernetes %s, and a kubelet may be at most %d minor versions older. Set kubernetes_version to 1.%d or later.", name, have, version.MaxSkew, have.Minor-version.MaxSkew)
		}
	}
	return nil
}

func ahead(spec Spec, who string, have, want version.Version, lone bool) error {
	how := "To do both in one apply, give the control planes rollout.rebuild and the workers a depends_on that names them."
	if lone {
		how = "A lone control plane cannot be rebuilt: upgrade it in place, as \"A lone control plane\" in the distributions guide shows, and then plan again."
	}
	return problem.At(versionAttribute, spec.Name+" would be ahead of the control planes",
		"%s has Kubernetes %s, and a kubelet may not be newer. Set kubernetes_version to %[2]s, or upgrade the control planes to %[3]s first. %[4]s\n\n"+
			"A destroy checks the configuration too, so set kubernetes_version to %[2]s before one.", who, have, want, how)
}

func otherDistribution(spec Spec, who, have string) error {
	if want := spec.Bootstrap.Distribution; have == "" || want == "" || have == want {
		return nil
	}
	return problem.Refuse("bootstrap.distribution", "The distribution of cluster "+spec.Cluster+" cannot change",
		"%s runs %s, which %s cannot join or take over. Set distribution back to %[2]q. To change it, destroy this cluster with that setting first, or add a second cluster beside it, with resources or a module call of its own.",
		who, have, spec.Bootstrap.Distribution)
}
