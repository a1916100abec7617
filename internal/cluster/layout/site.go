package layout

import "slices"

// The inputs in this file go to pve_k8s_bootstrap, which checks them. The layout holds none of their secrets.

type Proxy struct {
	HTTP    Text  `hcl:"http" aka:"http_proxy url"`
	HTTPS   Text  `hcl:"https" aka:"https_proxy"`
	NoProxy Texts `hcl:"no_proxy"`
}

type Registry struct {
	Mirrors       Texts `hcl:"mirrors" aka:"endpoint endpoints"`
	CACertificate Text  `hcl:"ca_certificate" aka:"ca ca_file"`
	Username      Text  `hcl:"username" aka:"user"`
	Password      Text  `hcl:"password" aka:"token"`
}

type OIDC struct {
	IssuerURL     Text  `hcl:"issuer_url,required" aka:"url"`
	ClientID      Text  `hcl:"client_id,required" aka:"audience"`
	UsernameClaim Text  `hcl:"username_claim"`
	GroupsClaim   Text  `hcl:"groups_claim"`
	Scopes        Texts `hcl:"scopes" aka:"extra_scopes"`
	CACertificate Text  `hcl:"ca_certificate" aka:"ca ca_file"`
}

// noProxy is the user's list and the nodes' networks. It names no node, since scaling would then outdate the others.
func (b *builder) noProxy() Texts {
	given := b.in.Proxy.V.NoProxy
	cidr, _ := b.cidr()
	own := union(masked(cidr), masked(b.Network.IPv6.V.CIDR))
	return onlyIf(isSet(b.in.Proxy), unknownIf(given.Unknown || own.Unknown, slices.Concat(given.V, []string(own.V))))
}
