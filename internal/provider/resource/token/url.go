package token

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/sdn"
)

// planURL fills in the default of url. It tells whether that is an address which it chose.
func (r *tokenResource) planURL(ctx context.Context, api *proxmox.Client, m, prior *model) (byAddress bool, err error) {
	switch {
	case m.SDN.IsNull():
		m.URL = types.StringValue(api.APIURL())
		return false, nil
	case !kit.FullyKnown(ctx, m.SDN):
		m.URL = types.StringUnknown()
		return false, nil
	}
	found, err := m.exits().FindAPI(ctx, api, prior.URL.ValueString())
	if proxmox.IsForbidden(err) {
		return false, r.Connections.ExplainForbidden(ctx, "plan "+m.title(), problem.At("url", "Cannot choose a host for the add-on",
			"Listing the hosts' addresses takes Sys.Audit on /. Set url, or grant that privilege."), permission.FindAPIHost.Here())
	} else if err != nil {
		return false, err
	}
	if m.URL = types.StringValue(found.URL); m.URL.Equal(prior.URL) && m.SDN.Equal(prior.SDN) {
		return found.ByAddress, nil
	}
	if len(found.Hidden) > 0 {
		problem.Warn(ctx, problem.At("url", "The add-on reaches Proxmox only if the host accepts connections from the network's VRF",
			"Guests cannot reach the API of the host by which they leave the network, and there is no other host to use. Run on %s:\n\n"+
				"  echo 'net.ipv4.tcp_l3mdev_accept = 1' > /etc/sysctl.d/90-vrf.conf && sysctl -p /etc/sysctl.d/90-vrf.conf\n\n"+
				"That opens all of the host's TCP services to SDN guests, as far as its firewall allows. Or set url to a reverse proxy on another machine.",
			strings.Join(found.Hidden, ", ")))
	}
	return found.ByAddress, nil
}

func (m *model) exits() sdn.Exits {
	fields := m.SDN.Attributes()
	hosts, _ := fields["exit_hosts"].(types.Set)
	return sdn.Exits{Hosts: kit.KnownStrings(hosts.Elements()), Primary: kit.StringOf(fields["primary_exit_host"])}
}
