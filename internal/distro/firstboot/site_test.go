package firstboot_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func withAll(s spec) spec {
	return dualStack(withOIDC(withRegistries(behindProxy(s, "b.example", "a.example"))))
}

func TestBadSettingsOfTheSiteNameTheirAttribute(t *testing.T) {
	t.Parallel()
	asK3s := func(config string) func(*spec) {
		return func(s *spec) {
			s.Distribution, s.Secrets, s.Configs = "k3s", bundles()["k3s"].Encode(), k3sConfig(config)
		}
	}
	apiServer := func(value string) func(*spec) {
		return func(s *spec) { s.Configs = kubeadmConfig("kind: ClusterConfiguration\napiServer: " + value) }
	}
	for _, test := range []struct {
		attributes, phrase string
		edit               func(*spec)
	}{
		{"ipv6.pod_cidr", "from /48 to /64", func(s *spec) { s.IPv6.PodCIDR = "fd00::/47" }},
		{"ipv6.pod_cidr", "from /48 to /64", func(s *spec) { s.IPv6.PodCIDR = "fd00::/65" }},
		{"ipv6.pod_cidr", "IPv6", func(s *spec) { s.IPv6.PodCIDR = "10.0.0.0/16" }},
		{"ipv6.pod_cidr", "unique local", func(s *spec) { s.IPv6.PodCIDR = "fe80::/56" }},
		{"ipv6.pod_cidr", "overlap", func(s *spec) { s.IPv6.PodCIDR = "fd00:10:96::/56" }},
		{"ipv6.service_cidr", "from /108 to /124", func(s *spec) { s.IPv6.ServiceCIDR = "fd01::/64" }},
		{"ipv6.service_cidr", "Write fd01::/112", func(s *spec) { s.IPv6.ServiceCIDR = "fd01::1/112" }},
		{"oidc.issuer_url", "only an https URL", func(s *spec) { s.OIDC.URL = "http://sso.example" }},
		{"oidc.issuer_url", "no login", func(s *spec) { s.OIDC.URL = "https://a:" + password + "@sso.example" }},
		{"oidc.issuer_url", `most likely "https://sso.example"`, func(s *spec) { s.OIDC.URL = "https://sso.example/.well-known/openid-configuration" }},
		{"oidc.client_id", "missing", func(s *spec) { s.OIDC.ClientID = " " }},
		{"oidc.groups_claim", "one claim", func(s *spec) { s.OIDC.GroupsClaim = "{{node-name}}" }},
		{"oidc.ca_certificate", "readable file", func(s *spec) { s.OIDC.CACertificate = "absent.crt" }},
		{"kubeadm_config", "oidc-groups-prefix conflicts", apiServer("{extraArgs: [{name: oidc-groups-prefix, value: ''}]}")},
		{"kubeadm_config", "authentication-config conflicts", apiServer("{extraArgs: [{name: authentication-config, value: /a}]}")},
		{"kubeadm_config", "undo oidc", apiServer("{extraArgs: null}")},
		{"k3s_config", "oidc-issuer-url conflicts", asK3s("kube-apiserver-arg+: --oidc-issuer-url=https://other.example")},
		{"k3s_config", "undo registries", asK3s("private-registry: /etc/mine.yaml")},
		{"proxy.http", "percent-encode", func(s *spec) { s.Proxy.HTTP = "http://a:" + password + "#@proxy" }},
		{"registries oidc ipv6", "no effect", func(s *spec) { s.Distribution, s.UserData = distro.Custom, ownConfig }},
		{"registries oidc ipv6 proxy", "Ignition", func(s *spec) { s.Distribution, s.UserData = distro.Custom, `{"ignition": {"version": "3.4.0"}}` }},
	} {
		s := withAll(controlPlane)
		test.edit(&s)
		err := firstboot.Check(t.Context(), s, nil)
		if strings.Join(problem.Blamed(err), " ") != test.attributes || !strings.Contains(err.Error(), test.phrase) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want problems at %s that say %q and quote no password", err, test.attributes, test.phrase)
		}
	}
}

func TestTheSitesSettingsOutdateOnlyTheNodesThatTheyChange(t *testing.T) {
	t.Parallel()
	const both = "control-plane worker"
	before := map[string]firstboot.Rendered{}
	for _, role := range strings.Fields(both) {
		before[role] = render(t, withAll(specOf("kubeadm", role)))
		wantNone(t, fmt.Sprint(before[role].RevisionInputs), password)
	}
	// A release that changes these values rebuilds its users' nodes. Never update them.
	fixed := withAll(controlPlane)
	delete(fixed.Registries, "harbor.example") // Its CA is new in each run.
	expect.Equal(t, "the revision", render(t, fixed).Revision, "becf8d40c18619c883c1f7a2")

	for name, test := range map[string]struct {
		outdated string
		edit     func(*spec)
	}{
		"a spelling": {"", func(s *spec) {
			s.Proxy.HTTP, s.Proxy.NoProxy, s.IPv6.PodCIDR = proxyURL+"/", []string{"A.example,b.example"}, firstboot.DefaultIPv6PodCIDR
			s.Registries["*"] = registries.Spec{Mirrors: []string{"https://harbor.example:443/v2/"}}
		}},
		"the scopes":           {"", func(s *spec) { s.OIDC.Scopes = []string{"profile"} }},
		"no oidc":              {"control-plane", func(s *spec) { s.OIDC = nil }},
		"an IPv6 range":        {"control-plane", func(s *spec) { s.IPv6.PodCIDR = "fd01::/56" }},
		"no IPv6":              {both, func(s *spec) { s.IPv6 = nil }},
		"the proxy's password": {both, func(s *spec) { s.Proxy.HTTPS = strings.Replace(proxyURL, password, "new", 1) }},
		"a registry's password": {both, func(s *spec) {
			hub := s.Registries["docker.io"]
			hub.Password = "new"
			s.Registries["docker.io"] = hub
		}},
	} {
		var outdated []string
		for _, role := range strings.Fields(both) {
			s := withAll(specOf("kubeadm", role))
			if test.edit(&s); render(t, s).Revision != before[role].Revision {
				outdated = append(outdated, role)
			}
		}
		expect.Equal(t, "the roles that "+name+" outdates", strings.Join(outdated, " "), test.outdated)
	}
}
