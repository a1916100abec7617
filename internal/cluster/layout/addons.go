package layout

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/base/textfile"
)

// AddonInputs decide what the module installs in the cluster. Users may make them from the module's
// own outputs, so they are not among the Inputs, on which the nodes depend. Any but Cluster may be left out.
type AddonInputs struct {
	Cluster       input.Value[Summary]             `hcl:"cluster"`
	InstallAddons Flag                             `hcl:"install_addons"`
	Addons        input.Value[map[string]Addon]    `hcl:"addons"`
	Manifests     input.Value[map[string]Manifest] `hcl:"manifests"`
	Talos         input.Value[TalosConfigs]        `hcl:"talos"`
	Members       input.Value[[]Member]            `hcl:"members"`
	// Regions are those of this call's tokens. The CAs are those of the tokens of every call.
	Regions Texts `hcl:"regions"`
	CCMCAs  Texts `hcl:"ccm_cas"`
	CSICAs  Texts `hcl:"csi_cas"`
}

// TalosConfigs is the input talos.
type TalosConfigs struct {
	ControlPlane Text `hcl:"control_plane_config"`
	Worker       Text `hcl:"worker_config"`
}

// Member is a call that joins this one: the static addresses of its nodes, and the regions of its tokens.
type Member struct {
	Addresses Texts `hcl:"addresses"`
	Regions   Texts `hcl:"regions"`
}

type Manifest struct {
	Content  Text                           `hcl:"content" aka:"yaml yaml_body manifest"`
	URL      Text                           `hcl:"url"`
	Checksum Text                           `hcl:"checksum" aka:"sha256 digest"`
	Replace  input.Value[map[string]string] `hcl:"replace"`
	Omit     Names                          `hcl:"omit"`
}

func (m Manifest) isMalformed() bool {
	known := !m.Content.Unknown && !m.URL.Unknown && !m.Checksum.Unknown
	return known && (m.Content.Set == m.URL.Set || m.URL.Set != m.Checksum.Set)
}

type Addon struct {
	Install Flag `hcl:"install" aka:"enabled"`
	Manifest
}

// AddonNames are the keys of addons.
var AddonNames = []string{"cni", "ccm", "csi", "metallb"}

func (in AddonInputs) Check() (faults input.Faults) {
	for _, name := range slices.Sorted(maps.Keys(in.Addons.V)) {
		addon := in.Addons.V[name]
		if !slices.Contains(AddonNames, name) {
			faults.AddUnknownKey("addons", name, input.Suggest(name, AddonNames), AddonNames)
			faults[len(faults)-1].Text += " Put anything else in manifests."
		} else if addon.Content.Known() && (addon.URL.Known() || addon.Checksum.Known()) {
			faults.Add("addons."+name, "Give an add-on content, or url and checksum, but not both. To leave it out, set install = false.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Manifests.V)) {
		if strings.HasPrefix(name, "addon/") {
			faults.Add(input.Path("manifests", name), `Names that start with "addon/" are the module's own. Choose another, or change an add-on with addons.`)
		} else if m := in.Manifests.V[name]; m.isMalformed() {
			faults.Add(input.Path("manifests", name), "Give a manifest either content, or url and checksum.")
		}
	}
	admitted := in.Cluster.V.NodeCIDRs
	var shutOut []string
	for _, member := range in.Members.V {
		shutOut = append(shutOut, member.Addresses.V...)
	}
	shutOut = slices.DeleteFunc(shutOut, func(address string) bool { return admits(admitted.V, address) })
	if admitted.Known() && len(shutOut) > 0 {
		faults.Add("firewall.cluster_cidrs", "The firewall would shut out the nodes of members at %s. List every region's network, this one's too, in this call's firewall.cluster_cidrs.", listFirst(shutOut))
	}
	return faults
}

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
