package layout

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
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

// AddonNames are the keys of addons.
var AddonNames = []string{"cni", "ccm", "csi", "metallb"}

// Check returns what is wrong with them.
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
	if shutOut = slices.DeleteFunc(shutOut, rangesOf(admitted.V).contain); admitted.Known() && len(shutOut) > 0 {
		faults.Add("firewall.cluster_cidrs", "The firewall would shut out the nodes of members at %s. List every region's network, this one's too, in this call's firewall.cluster_cidrs.", listFirst(shutOut))
	}
	return faults
}
