package layout

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
)

// LateInputs are the variables that may be made from the module's own outputs, so that no node may depend on them.
type LateInputs struct {
	Addons    input.Value[map[string]Addon]    `hcl:"addons"`
	Manifests input.Value[map[string]Manifest] `hcl:"manifests"`
	// MemberAddresses are the static addresses of members, and NodeCIDRs what the firewall, if any, lets in.
	MemberAddresses Texts `hcl:"member_addresses"`
	NodeCIDRs       Names `hcl:"node_cidrs"`

	// These two are the variables of modules/talos that have optional keys.
	Gate  input.Value[TalosGate]             `hcl:"gate"`
	Reach input.Value[map[string]TalosReach] `hcl:"reach"`
}

// Manifest is an entry of manifests.
type Manifest struct {
	Content  Text                           `hcl:"content" aka:"yaml yaml_body manifest"`
	URL      Text                           `hcl:"url"`
	Checksum Text                           `hcl:"checksum" aka:"sha256 digest"`
	Replace  input.Value[map[string]string] `hcl:"replace"`
	Omit     Names                          `hcl:"omit"`
}

func (m Manifest) isMalformed() bool {
	for _, part := range []Text{m.Content, m.URL, m.Checksum} {
		if part.Set && !part.Known() {
			return false
		}
	}
	return m.Content.Set == m.URL.Set || m.URL.Set != m.Checksum.Set
}

// Addon is an entry of addons.
type Addon struct {
	Install Flag `hcl:"install" aka:"enabled"`
	Manifest
}

// TalosGate is the input gate of modules/talos.
type TalosGate struct {
	Enabled        Flag   `hcl:"enabled"`
	SteadySeconds  Number `hcl:"steady_seconds"`
	TimeoutSeconds Number `hcl:"timeout_seconds"`
}

// TalosReach is an entry of the input reach of modules/talos.
type TalosReach struct {
	Talos      Text `hcl:"talos"`
	Kubernetes Text `hcl:"kubernetes"`
}

// AddonNames are the keys of addons.
var AddonNames = []string{"cni", "ccm", "csi", "metallb"}

// Check returns what is wrong with them.
func (in LateInputs) Check() (faults input.Faults) {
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
	admitted := rangesOf(in.NodeCIDRs.V)
	shutOut := slices.DeleteFunc(slices.Clone(in.MemberAddresses.V), func(address string) bool { return admitted.hold(address) })
	if in.NodeCIDRs.Known() && len(shutOut) > 0 {
		faults.Add("firewall.cluster_cidrs", "The firewall would shut out the nodes of members at %s. List every region's network, this one's too, in this call's firewall.cluster_cidrs.", some(shutOut))
	}
	return faults
}
