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
	"terraform-provider-pve/internal/pve/token"
)

// planURL fills in the default of url. It tells whether that is an address which it chose.
func (r *tokenResource) planURL(ctx context.Context, m, prior *model) (byAddress bool, err error) {
	switch {
	case m.SDN.IsNull():
		m.URL = types.StringValue(r.API.APIURL())
		return false, nil
	case !kit.FullyKnown(ctx, m.SDN):
		m.URL = types.StringUnknown()
		return false, nil
	}
	found, err := m.exits().FindAPI(ctx, r.API, prior.URL.ValueString())
	if proxmox.IsForbidden(err) {
		return false, r.Connections.ExplainForbidden(ctx, "plan "+m.title(), problem.At("url", "Cannot choose a host for the add-on",
			"Listing the hosts' addresses takes Sys.Audit on /. Set url, or grant that privilege."), permission.FindAPIHost.Here())
	} else if err != nil {
		return false, err
	}
	if m.URL = types.StringValue(found.URL); m.URL.Equal(prior.URL) && m.SDN.Equal(prior.SDN) {
		return found.ByAddress, nil
	}
	if len(found.UnreachableHosts) > 0 {
		problem.Warn(ctx, problem.At("url", "The add-on reaches Proxmox only if the host accepts connections from the network's VRF",
			"Guests cannot reach the API of the host by which they leave the network, and there is no other host to use. Run on %s:\n\n"+
				"  echo 'net.ipv4.tcp_l3mdev_accept = 1' > /etc/sysctl.d/90-vrf.conf && sysctl -p /etc/sysctl.d/90-vrf.conf\n\n"+
				"That opens all of the host's TCP services to SDN guests, as far as its firewall allows. Or set url to a reverse proxy on another machine.",
			strings.Join(found.UnreachableHosts, ", ")))
	}
	return found.ByAddress, nil
}

func (m *model) exits() sdn.Exits {
	hosts := kit.Field[types.Set](m.SDN, "exit_hosts")
	return sdn.Exits{Hosts: kit.KnownStrings(hosts.Elements()), Primary: kit.StringField(m.SDN, "primary_exit_host")}
}

// planTrust fills in how the add-on verifies Proxmox: as the provider does, unless the user says
// otherwise. It follows planURL, which says whether it chose a host by its address.
func (r *tokenResource) planTrust(ctx context.Context, m, config, prior *model, byAddress bool) error {
	trust := r.API.Trust()
	if config.Insecure.IsNull() {
		if m.Insecure = types.BoolValue(config.CA.IsNull() && trust.Insecure); config.CA.IsUnknown() && trust.Insecure {
			m.Insecure = types.BoolUnknown()
		}
	}
	if !config.CA.IsNull() {
		return nil
	}
	if m.CA = types.StringUnknown(); m.Insecure.IsUnknown() || m.URL.IsUnknown() {
		return nil
	}
	if m.CA = types.StringNull(); m.Insecure.ValueBool() {
		return nil
	}
	ca, err := token.AddonTLS{
		URL: m.apiURL().ValueString(), ByAddress: byAddress, VerifyRequested: !config.Insecure.IsNull(),
		Unchanged: m.URL.Equal(prior.URL) && m.Insecure.Equal(prior.Insecure), PriorCA: prior.CA.ValueString(), WasInsecure: prior.Insecure.ValueBool(),
	}.CA(ctx, r.API)
	m.CA = types.StringPointerValue(ca)
	return err
}

// planConnection fills in how the add-on reaches Proxmox. prior is empty for a create.
func (r *tokenResource) planConnection(ctx context.Context, m, config, prior *model) (err error) {
	var byAddress bool
	if config.URL.IsNull() {
		if byAddress, err = r.planURL(ctx, m, prior); err != nil {
			return err
		}
	}
	return r.planTrust(ctx, m, config, prior, byAddress)
}
