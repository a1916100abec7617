package template

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/provider/kit"
)

func proxyAttribute() schema.Attribute {
	return kit.Optional.Object("An HTTP proxy for the packages of that boot. It does not stay in the template. Default: none."+onlyAtBuild, kit.Attributes{
		"http":     kit.Optional.Sensitive().String("The proxy for `http` URLs, such as `http://user:password@proxy.example.com:3128`. Default: none."),
		"https":    kit.Optional.Sensitive().String("The proxy for `https` URLs, which is mostly the same. Default: none."),
		"no_proxy": kit.Optional.StringList("Hosts, domains, addresses and networks that are reached directly. Loopback and the guest's own networks are added."),
	})
}

// parseProxy returns nil for one that is not set, or not known yet.
func parseProxy(ctx context.Context, given types.Object) (*webproxy.Proxy, error) {
	if !kit.IsSet(given) || !kit.FullyKnown(ctx, given) {
		return nil, nil
	}
	proxy, err := webproxy.Parse("prepare.proxy", webproxy.Spec{
		HTTP: kit.StringField(given, "http"), HTTPS: kit.StringField(given, "https"),
		NoProxy: kit.KnownStrings(kit.Field[types.List](given, "no_proxy").Elements()),
	})
	return &proxy, err
}
