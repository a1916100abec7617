package template

import (
	"errors"
	"net/netip"
	"regexp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/template"
)

type prepareModel struct {
	UserData      types.String `tfsdk:"user_data"`
	Revision      types.String `tfsdk:"revision"`
	Address       types.String `tfsdk:"address"`
	Gateway       types.String `tfsdk:"gateway"`
	DNS           types.List   `tfsdk:"dns"`
	Timeout       types.String `tfsdk:"timeout"`
	KeepOnFailure types.Bool   `tfsdk:"keep_on_failure"`
}

var powerState = regexp.MustCompile(`(?m)^"?power_state"?:`)

func (m prepareModel) preparation() (*template.Preparation, error) {
	p := &template.Preparation{
		Revision: m.Revision.ValueString(), Address: m.Address.ValueString(), Gateway: m.Gateway.ValueString(),
		DNS: kit.KnownStrings(m.DNS.Elements()), Timeout: 30 * time.Minute, KeepOnFailure: m.KeepOnFailure.ValueBool(),
	}
	var errs []error
	refuse := func(wrong bool, attribute, fix string) {
		if wrong {
			errs = append(errs, problem.At("prepare."+attribute, "Invalid prepare."+attribute, "%s", fix))
		}
	}
	var err error
	if p.UserData, err = cloudinit.Normalize(m.UserData.ValueString()); err != nil {
		if wrong, ok := errors.AsType[*problem.Problem](err); ok {
			wrong.Attribute = "prepare.user_data"
		}
		errs = append(errs, err)
	}
	refuse(powerState.Match(p.UserData), "user_data", "It would stop or restart the VM while that is being cleaned. Remove power_state: the provider shuts the VM down.")
	static := p.Address != "" && p.Address != "dhcp"
	prefix, _ := netip.ParsePrefix(p.Address)
	refuse(static && !prefix.Addr().Is4(), "address", `Write an IPv4 address with its prefix length, such as "10.20.0.9/24", or "dhcp".`)
	gateway, _ := netip.ParseAddr(p.Gateway)
	refuse(p.Gateway != "" && !gateway.Is4(), "gateway", `Write an IPv4 address, such as "10.20.0.1".`)
	refuse(p.Gateway != "" && !static && !m.Address.IsUnknown(), "gateway", "DHCP brings its own. Remove it, or set a static address.")
	for _, server := range p.DNS {
		_, err := netip.ParseAddr(server)
		refuse(err != nil, "dns", "Each entry must be one IP address.")
	}
	if kit.IsSet(m.Timeout) {
		p.Timeout, _ = time.ParseDuration(m.Timeout.ValueString())
		refuse(p.Timeout <= 0, "timeout", `Write a positive duration, such as "45m".`)
	}
	return p, errors.Join(errs...)
}
