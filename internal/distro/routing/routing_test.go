package routing_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	gateway = "10.2.0.1"
	vip     = "10.2.0.10"
	ingress = "10.2.0.100"
)

func spec() routing.Spec {
	return routing.Spec{CIDR: "10.2.0.0/24", Gateway: gateway, APIVIP: vip, IngressPool: []string{ingress + "-10.2.0.120", "10.2.0.128/28"}}
}

func parsed(t *testing.T, spec routing.Spec) routing.Network {
	t.Helper()
	network, err := routing.Parse(spec)
	must(t, err)
	return network
}

var must = expect.NoError

func TestAnAddressInTheWrongPlaceNamesItsAttribute(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		attribute, phrase string
		edit              func(*routing.Spec)
	}{
		{"cidr", "write 10.2.0.0/24", func(s *routing.Spec) { s.CIDR = "10.2.0.1/24" }},
		{"cidr", "not a routed network", func(s *routing.Spec) { s.CIDR = "169.254.0.0/16" }},
		{"cidr", "not an IPv4 network", func(s *routing.Spec) { s.CIDR = "2001:db8::/64" }},
		{"gateway", "10.2.0.1 to 10.2.0.254", func(s *routing.Spec) { s.Gateway = "10.2.0.1/24" }},
		{"api_vip", "not a host", func(s *routing.Spec) { s.APIVIP = "10.3.0.10" }},
		{"api_vip", "not a host", func(s *routing.Spec) { s.APIVIP = "10.2.0.255" }},
		{"api_vip", "the gateway's", func(s *routing.Spec) { s.APIVIP = gateway }},
		{"ingress_pool[0]", "API address is inside", func(s *routing.Spec) { s.APIVIP = "10.2.0.120" }},
		{"ingress_pool[1]", "gateway is inside", func(s *routing.Spec) { s.Gateway = "10.2.0.130" }},
		{"ingress_pool[1]", "outside the external subnet", func(s *routing.Spec) { s.IngressPool[1] = "10.2.0.250-10.2.1.4" }},
		{"ingress_pool[1]", "not an address", func(s *routing.Spec) { s.IngressPool[1] = "" }},
	} {
		s := spec()
		c.edit(&s)
		_, err := routing.Parse(s)
		if p, ok := errors.AsType[*problem.Problem](err); !ok || p.Attribute != "external."+c.attribute || !strings.Contains(p.Error(), c.phrase) {
			t.Errorf("%+v: %v", s, err)
		}
	}
}

func TestTheRenderedScriptsPassShellcheck(t *testing.T) {
	t.Parallel()
	shellcheck, ok := need.System(t, "shellcheck")
	if !ok {
		return
	}
	network := parsed(t, spec())
	for _, script := range []string{network.Script(), network.WithoutVIP().Script(), network.InstallScript()} {
		command := exec.CommandContext(t.Context(), shellcheck, "-")
		command.Stdin = strings.NewReader(script)
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}
