package layout

import (
	"cmp"

	"terraform-provider-pve/internal/base/input"
)

// Template has the arguments of pve_k8s_template that are not simply an input's.
type Template struct {
	Name    string `hcl:"name"`
	Storage Text   `hcl:"storage"`
	Hosts   Names  `hcl:"hosts"`
	Platform
	// Gateway and DNS are for the one boot of image.prepare.
	Gateway Text  `hcl:"gateway"`
	DNS     Texts `hcl:"dns"`
}

func (b *builder) templates() map[string]Template {
	templates := map[string]Template{}
	if prepare := b.in.Image.V.Prepare.V; b.in.Image.Set {
		if prepare.Gateway == input.Of("") { // As a wrapping module's variable may default to.
			prepare.Gateway = Text{}
		}
		if b.Has.SDN { // No DHCP server tells the boot of a gateway or a name server there.
			prepare.Gateway, prepare.DNS = prepare.Gateway.Or(b.Gateway), prepare.DNS.Or(b.Network.DNS)
		}
		templates[""] = Template{b.Prefix + "-template", b.in.Storage, b.hosts(), b.in.Image.V.Platform, prepare.Gateway, prepare.DNS}
	}
	for _, p := range b.inputPools {
		if p.Image.Set {
			// The four keys depend on each other, so a pool takes all of the cluster's or none.
			platform := cmp.Or(p.Image.V.Platform, b.in.Image.V.Platform)
			templates[p.key] = Template{Name: p.namePrefix + "-template", Storage: p.vm.Storage, Hosts: p.vm.Hosts, Platform: platform}
		}
	}
	return templates
}
