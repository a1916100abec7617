package talos

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// Name is the value of `distribution` for Talos.
const Name = "talos"

// Distribution is Talos. It is no distro.Installer: the Talos provider makes its secrets and base configuration.
type Distribution struct{}

func (Distribution) Facts() distro.Facts {
	return distro.Facts{Name: Name, Title: "Talos", BuiltInCNI: true, DNSTolerations: []string{distro.ControlPlaneRole}}
}

type kubeletTaints struct {
	RegisterWithTaints []distro.Taint `json:"registerWithTaints"`
}

// summarized holds the keys that Summarize reads, of v1alpha1 and of the documents that replace it in Talos 1.14.
type summarized struct {
	Machine struct {
		NodeTaints map[string]string `json:"nodeTaints"`
		Kubelet    struct {
			ExtraConfig kubeletTaints `json:"extraConfig"`
		} `json:"kubelet"`
	} `json:"machine"`
	Cluster struct {
		Network struct {
			CNI struct {
				Name string `json:"name"`
			} `json:"cni"`
		} `json:"network"`
		ExtraManifests  []string `json:"extraManifests"`
		InlineManifests []struct {
			Contents string `json:"contents"`
		} `json:"inlineManifests"`
	} `json:"cluster"`

	Kind     string            `json:"kind"`
	Config   kubeletTaints     `json:"config"`
	Taints   map[string]string `json:"taints"`
	URL      string            `json:"url"`
	Manifest string            `json:"manifest"`
}

// Summarize reads a whole machine configuration.
func (Distribution) Summarize(config string) distro.ConfigSummary {
	summary := distro.ConfigSummary{HasCNI: true}
	kinds := map[string]bool{}
	for _, d := range yamldoc.DecodeLeniently[summarized](config) {
		kinds[d.Kind] = true
		summary.HasCNI = summary.HasCNI && d.Cluster.Network.CNI.Name != "none"
		summary.Taints = slices.Concat(summary.Taints, d.Machine.Kubelet.ExtraConfig.RegisterWithTaints, d.Config.RegisterWithTaints,
			taintsByKey(d.Machine.NodeTaints), taintsByKey(d.Taints))
		summary.Manifests = slices.Concat(summary.Manifests, d.Cluster.ExtraManifests, []string{d.URL, d.Manifest})
		for _, inline := range d.Cluster.InlineManifests {
			summary.Manifests = append(summary.Manifests, inline.Contents)
		}
	}
	summary.Manifests = slices.DeleteFunc(summary.Manifests, func(text string) bool { return text == "" })
	if kinds["KubeNetworkConfig"] { // From Talos 1.14, flannel has a document of its own.
		summary.HasCNI = kinds["KubeFlannelCNIConfig"]
	}
	return summary
}

// taintsByKey reads Talos's form, in which each key holds value:Effect or only the effect.
func taintsByKey(written map[string]string) (taints []distro.Taint) {
	for _, key := range slices.Sorted(maps.Keys(written)) {
		value, effect, hasValue := strings.Cut(strings.TrimSpace(written[key]), ":")
		if !hasValue {
			value, effect = "", value
		}
		taints = append(taints, distro.Taint{Key: key, Value: value, Effect: effect})
	}
	return taints
}
