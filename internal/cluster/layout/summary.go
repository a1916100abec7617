package layout

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

// Summary is what the add-ons depend on in a layout. The module hands it back with the AddonInputs.
type Summary struct {
	Distribution Text  `hcl:"distribution"`
	Has          Parts `hcl:"has"`
	Schedulable  Flag  `hcl:"schedulable"`
	NodeCIDRs    Names `hcl:"node_cidrs"`
	JoinedRegion Text  `hcl:"joined_region"`
	// Pools has the empty ones too.
	Pools map[string]PoolSummary `hcl:"pools"`
	// CNIInUserData tells that the control planes' user data seems to install a CNI.
	CNIInUserData Flag `hcl:"cni_in_user_data"`
}

type PoolSummary struct {
	HasNodes bool  `hcl:"has_nodes"`
	Taints   Texts `hcl:"taints"`
	// These come from its configuration in the distribution's own format.
	ConfigTaints   Texts `hcl:"config_taints"`
	BuiltInCNI     Flag  `hcl:"built_in_cni"`
	CNIInManifests Flag  `hcl:"cni_in_manifests"`
}

func (b *builder) summary() Summary {
	pools := map[string]PoolSummary{}
	for _, p := range b.inputPools {
		pools[p.key] = PoolSummary{HasNodes: len(p.nodes) > 0, Taints: p.Taints}.withConfig(b.in.Distribution, b.configOf(p))
	}
	return Summary{b.in.Distribution, b.Has, b.Schedulable, b.NodeCIDRs, b.in.Join.V.Region, pools, mentionCNI(b.in.UserData, b.controlPlanes().UserData)}
}

func (p PoolSummary) withConfig(distribution, text Text) PoolSummary {
	config := summarize(distribution, text)
	var taints []string
	for _, taint := range config.V.Taints {
		taints = append(taints, taint.Key+":"+taint.Effect)
	}
	p.ConfigTaints, p.BuiltInCNI = derive(config, taints), derive(config, config.V.HasCNI)
	p.CNIInManifests = mentionCNI(derive(config, strings.Join(config.V.Manifests, "\n")))
	return p
}

// configOf is the pool's configuration in the format of the cluster's distribution.
func (b *builder) configOf(p inputPool) Text {
	return p.Configs()[factsOf(b.in.Distribution).ConfigAttribute]
}

func summarize(distribution, config Text) input.Value[distro.ConfigSummary] {
	if d := all.Find(distribution.V); d != nil {
		return derive(config, d.Summarize(config.V))
	}
	return input.Of(distro.ConfigSummary{HasCNI: factsOf(distribution).BuiltInCNI})
}

// cniMention knows a CNI by the folder that it writes to, or by its chart or URL.
var cniMention = regexp.MustCompile(`cni/net\.d|(chart: \W*|https?://)[^\s"\\]*(antrea|calico|cilium|flannel|kube-ovn|kube-router|tigera)`)

func mentionCNI(texts ...Text) Flag {
	found := no
	for _, text := range texts {
		found = or(found, derive(text, cniMention.MatchString(text.V)))
	}
	return found
}

// Toleration names one taint. Tolerating every one would keep a Deployment's pod on a node that is drained or dead.
type Toleration struct {
	Key      string `hcl:"key"`
	Operator string `hcl:"operator"`
	Effect   string `hcl:"effect"`
}

// Tolerations are what the add-ons need to run in spite of the nodes' taints. An empty list leaves an add-on as its makers ship it.
type Tolerations struct {
	// CCM and MetalLB are added to those of the pinned manifests, which let them run on a control plane.
	CCM     input.Value[[]Toleration] `hcl:"ccm"`
	MetalLB input.Value[[]Toleration] `hcl:"metallb"`
	// CCMChart has the chart's own too, since Helm replaces a list.
	CCMChart input.Value[[]Toleration] `hcl:"ccm_chart"`
	// Controllers are for those of the CSI drivers.
	Controllers input.Value[[]Toleration] `hcl:"controllers"`
	// NodePods tells that pods which run on every node have to tolerate every taint.
	NodePods Flag `hcl:"node_pods"`
}

var (
	tolerateControlPlane  = Toleration{distro.ControlPlaneRole, "Exists", "NoSchedule"}
	tolerateUninitialized = Toleration{"node.cloudprovider.kubernetes.io/uninitialized", "Exists", "NoSchedule"}
)

// tolerations takes the nodes of members to be tainted, since their taints are not known here.
func (s Summary) tolerations(hasMembers Flag) Tolerations {
	anyTainted, allTainted := hasMembers, yes
	for key, pool := range s.Pools {
		needed := pool.tolerations()
		tainted := derive(needed, len(needed.V) > 0)
		anyTainted = or(anyTainted, tainted)
		if key == controlPlanePool {
			tainted = or(tainted, not(s.Schedulable))
		}
		if pool.HasNodes {
			allTainted = and(allTainted, tainted)
		}
	}
	own := s.Pools[controlPlanePool].tolerations()
	own.V = slices.DeleteFunc(own.V, func(t Toleration) bool { return t == tolerateControlPlane })
	ownIf := func(condition Flag, first ...Toleration) input.Value[[]Toleration] {
		return onlyIf(condition, derive(own, append(first, own.V...))).Or(input.Of([]Toleration{}))
	}
	// Controllers go to the control planes only when every node is tainted. A tainted pool is left to its workloads.
	return Tolerations{
		CCM: own, CCMChart: ownIf(derive(own, len(own.V) > 0), tolerateControlPlane, tolerateUninitialized),
		MetalLB: ownIf(allTainted), Controllers: ownIf(allTainted, tolerateControlPlane), NodePods: anyTainted,
	}
}

// tolerations are those without which no pod is scheduled on the pool.
func (p PoolSummary) tolerations() input.Value[[]Toleration] {
	var needed []Toleration
	for _, text := range slices.Concat(p.Taints.V, p.ConfigTaints.V) {
		if taint := distro.ParseTaint(strings.TrimSpace(text)); taint.Key != "" && (taint.Effect == "NoSchedule" || taint.Effect == "NoExecute") {
			needed = append(needed, Toleration{taint.Key, "Exists", taint.Effect})
		}
	}
	return unknownIf(p.Taints.Unknown || p.ConfigTaints.Unknown, distinct(needed))
}

// ciliumStartupTaint is lifted by Cilium once it runs.
const ciliumStartupTaint = "node.cilium.io/agent-not-ready"

// hasPoolForDNS tells that the taints in the inputs leave CoreDNS a node.
func (s Summary) hasPoolForDNS() Flag {
	tolerated := append([]string{ciliumStartupTaint}, factsOf(s.Distribution).DNSTolerations...)
	keepsDNSOff := func(text string) bool {
		taint := distro.ParseTaint(strings.TrimSpace(text))
		return taint.Effect != "PreferNoSchedule" && !slices.Contains(tolerated, taint.Key)
	}
	found := no
	for _, pool := range s.Pools {
		if pool.HasNodes {
			found = or(found, derive(pool.Taints, !slices.ContainsFunc(pool.Taints.V, keepsDNSOff)))
		}
	}
	return found
}
