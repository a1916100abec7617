package layout

import (
	"regexp"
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

// PoolSummary is a pool's part of the Summary.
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
