package layout

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/base/textfile"
)

// Addons is what follows from the AddonInputs.
type Addons struct {
	// Installs tells of each add-on whether the module applies its makers' manifest.
	Installs map[string]Flag `hcl:"installs"`
	// WaitFor is that of pve_k8s_cluster.
	WaitFor Text `hcl:"wait_for"`
	// AppliesIngressPool is false while MetalLB cannot start.
	AppliesIngressPool Flag `hcl:"applies_ingress_pool"`
	// IgnoreExcludeLB is MetalLB's flag of that name. Talos labels even schedulable control planes as excluded from load balancers.
	IgnoreExcludeLB Flag        `hcl:"ignore_exclude_lb"`
	Tolerations     Tolerations `hcl:"tolerations"`
	DNSHasANode     Flag        `hcl:"dns_has_a_node"`
	// CABundles has the ca.crt of ccm and csi. It is empty where they need none.
	CABundles map[string]Text `hcl:"ca_bundles"`
	// SharedRegions are those that two calls of the module have.
	SharedRegions Texts `hcl:"shared_regions"`
}

// BuildAddons works the add-ons out. A result is only right if the inputs that it depends on are given.
func BuildAddons(in AddonInputs) Addons {
	cluster, installs := in.cluster(), in.installs()
	hasCNI := or(installs["cni"], cluster.Pools[controlPlanePool].BuiltInCNI)
	// MetalLB's webhook admits a pool only once its controller runs. Waiting for that would hang an
	// apply that leaves the CNI or the CCM to something which needs its kubeconfig.
	podsCanStart := and(or(installs["ccm"], input.Of(!cluster.Has.CCM)), or(hasCNI, in.suppliesCNI(cluster)))
	hasMembers := derive(in.Members, len(in.Members.V) > 0)
	return Addons{
		Installs: installs,
		// No Node gets Ready without a CNI, and Helm needs the kubeconfig to install one.
		WaitFor:            onlyIf(not(hasCNI), input.Of("registered")),
		AppliesIngressPool: and(installs["metallb"], or(in.Addons.V["metallb"].Install, podsCanStart)),
		IgnoreExcludeLB:    and(input.Of(cluster.Has.Talos), cluster.Schedulable),
		Tolerations:        cluster.tolerations(hasMembers),
		DNSHasANode:        or(input.Of(!cluster.Has.CreatesCluster), hasMembers, cluster.hasPoolForDNS()),
		CABundles:          map[string]Text{"ccm": caBundle(in.CCMCAs), "csi": caBundle(in.CSICAs)},
		SharedRegions:      in.sharedRegions(),
	}
}

// cluster adds Talos's configurations to the summary. The layout cannot read them, since they are made from it.
func (in AddonInputs) cluster() Summary {
	cluster := in.Cluster.V
	if cluster.Has.Talos {
		cluster.Pools = maps.Clone(cluster.Pools)
		for key, pool := range cluster.Pools {
			config := in.Talos.V.Worker
			if key == controlPlanePool {
				config = in.Talos.V.ControlPlane
			}
			cluster.Pools[key] = pool.withConfig(cluster.Distribution, config)
		}
	}
	return cluster
}

func (in AddonInputs) installs() map[string]Flag {
	chosen := func(name string, byDefault Flag) Flag {
		if in.Addons.Unknown {
			return maybe
		}
		return in.Addons.V[name].Install.Or(byDefault)
	}
	has := in.Cluster.V.Has
	return map[string]Flag{
		// Where the distribution brings a CNI, another is installed only when it is asked for by name.
		"cni":     chosen("cni", and(in.InstallAddons, input.Of(!factsOf(in.Cluster.V.Distribution).BuiltInCNI))),
		"ccm":     and(chosen("ccm", in.InstallAddons), input.Of(has.CCM)),
		"csi":     and(chosen("csi", in.InstallAddons), input.Of(has.CSI)),
		"metallb": and(chosen("metallb", in.InstallAddons), input.Of(has.Ingress)),
	}
}

// suppliesCNI tells that the user's own manifests or user data seem to install one.
func (in AddonInputs) suppliesCNI(cluster Summary) Flag {
	texts := []Text{derive(in.Manifests, "")}
	for _, m := range in.Manifests.V {
		replaced := slices.AppendSeq(slices.Collect(maps.Keys(m.Replace.V)), maps.Values(m.Replace.V))
		texts = append(texts, m.Content, m.URL, derive(m.Replace, strings.Join(replaced, "\n")))
	}
	return or(mentionCNI(texts...), cluster.CNIInUserData, cluster.Pools[controlPlanePool].CNIInManifests)
}

// caBundle tidies each certificate, since the add-ons pass over one that is indented or follows a byte order mark.
func caBundle(cas Texts) Text {
	var tidied []string
	for _, ca := range cas.V {
		lines := slices.DeleteFunc(strings.Split(textfile.TrimLines(ca), "\n"), func(line string) bool { return line == "" })
		tidied = append(tidied, strings.Join(lines, "\n")+"\n")
	}
	return derive(cas, strings.Join(distinct(tidied), ""))
}

// sharedRegions compares a call with join with the first call, and the first call with its members.
func (in AddonInputs) sharedRegions() Texts {
	calls := []Texts{in.Regions, derive(in.Members, []string{})}
	if joined := in.Cluster.V.JoinedRegion; joined.Set && len(in.Regions.V) > 0 {
		calls = append(calls, derive(joined, []string{joined.V}))
	}
	for _, member := range in.Members.V {
		calls = append(calls, member.Regions)
	}
	seen, shared := map[string]bool{}, []string{}
	for _, regions := range calls {
		if regions.Unknown {
			return regions
		}
		for _, region := range distinct(regions.V) {
			if seen[region] {
				shared = append(shared, region)
			}
			seen[region] = true
		}
	}
	return input.Of(distinct(slices.Sorted(slices.Values(shared))))
}
