package webproxy_test

import (
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func parse(t *testing.T, spec webproxy.Spec) webproxy.Proxy {
	t.Helper()
	p, err := webproxy.Parse("proxy", spec)
	expect.NoError(t, err)
	return p
}

func TestAURLGetsOneSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"proxy.example.com:3128":               "http://proxy.example.com:3128",
		"\ufeff HTTP://Proxy.Example.com/\r\n": "http://proxy.example.com:80",
		"https://proxy":                        "https://proxy:443",
		"http://[fd00::1]:8080":                "http://[fd00::1]:8080",
		"http://corp%5Cada:p@$s'~@proxy:3128":  "http://corp%5Cada:p%40%24s%27%7E@proxy:3128",
		"http://ada:a+b%20c@proxy:3128":        "http://ada:a%2Bb%20c@proxy:3128",
	} {
		expect.Equal(t, given, parse(t, webproxy.Spec{HTTP: given}).HTTP.URL(), want)
	}
}

func TestExceptionsAreTakenAsPeopleWriteThem(t *testing.T) {
	p := parse(t, webproxy.Spec{HTTP: "proxy", NoProxy: []string{"*.Corp.example, 10.1.2.3/8,", "[fd00::1]", "nexus:8443", "b.example.", "", "b.example"}})
	expect.Same(t, "the exceptions", p.NoProxy, ".corp.example", "10.0.0.0/8", "b.example", "fd00::1", "nexus:8443")
	expect.Same(t, "the exceptions beside *", p.Except("*").Except(".svc").NoProxy, "*")
}

func TestARefusalNamesItsAttributeAndNoPassword(t *testing.T) {
	for attribute, specs := range map[string][]webproxy.Spec{
		"proxy": {{}, {NoProxy: []string{"a"}}},
		"proxy.https": {
			{HTTPS: "socks5://u:hunter2@proxy:1080"}, {HTTPS: "http://u:hunter2#1@proxy"}, {HTTPS: "http://u:1/hunter2@proxy"}, {HTTPS: `http://corp\u:hunter2@proxy`},
			{HTTPS: "http://proxy/proxy.pac"}, {HTTPS: "http://proxy:70000"}, {HTTPS: "http://:hunter2@proxy"}, {HTTPS: "http://$(reboot)"},
		},
		"proxy.no_proxy[1]": {
			{HTTP: "proxy", NoProxy: []string{"a", "192.168.*"}}, {HTTP: "proxy", NoProxy: []string{"a", "http://u:hunter2@b"}},
			{HTTP: "proxy", NoProxy: []string{"a", "<local>"}}, {HTTP: "proxy", NoProxy: []string{"a", "10.0.0.0/33"}},
		},
	} {
		for _, spec := range specs {
			_, err := webproxy.Parse("proxy", spec)
			if blamed := problem.Blamed(err); len(blamed) != 1 || blamed[0] != attribute || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%+v: got %v at %v, want one problem at %s without the password", spec, err, blamed, attribute)
			}
		}
	}
}

func TestWhatIsAcceptedNeedsNoQuotesAndKeepsItsLogin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "1", ".", ":", "/", "@", "'", `"`, "$", "`", " ", "\n", "%", "%41", "\\", "*", "[", "]", "::", "~", "ü", "{{http}}", ",", "#", ";"}
	text := func() (joined string) {
		for range 1 + random.IntN(5) {
			joined += pieces[random.IntN(len(pieces))]
		}
		return joined
	}
	plain := regexp.MustCompile(`^[\w.:/@%*,\[\]-]*$`)
	for range 5000 {
		password := text()
		u, err := url.Parse(parse(t, webproxy.Spec{HTTP: "http://" + url.UserPassword("ada", password).String() + "@proxy"}).HTTP.URL())
		expect.NoError(t, err)
		got, _ := u.User.Password()
		expect.Equal(t, "the password", got, password)

		p, _ := webproxy.Parse("proxy", webproxy.Spec{HTTP: "http://a:" + text() + "@proxy", HTTPS: text(), NoProxy: []string{text()}})
		if all := p.HTTP.URL() + p.HTTPS.URL() + strings.Join(p.Except(text()).NoProxy, ","); !plain.MatchString(all) {
			t.Fatalf("%q would need quotes", all)
		}
	}
}
