package pki

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzAnEndpointHasOneSpellingThatIsAURLsHost(f *testing.F) {
	for _, seed := range []string{"HTTPS://K8s.Example.com./", "[2001:db8::1]", "::ffff:192.0.2.1", "a:06443", "a@b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := ParseEndpoint(text)
		if err != nil {
			return
		}
		again, _ := ParseEndpoint(endpoint)
		if u, err := url.Parse("https://" + endpoint); err != nil || u.Host != endpoint || again != endpoint {
			t.Fatalf("%q became %q, then %q, %v", text, endpoint, again, err)
		}
	})
}

func FuzzAJoinTokenIsOneWordThatReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{"abcdef.0123456789abcdef\n", "K10" + strings.Repeat("a", 64) + "::server:password", "\ufeffpassword"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, distribution := range []string{Kubeadm, K3s} {
			token, err := ReadToken("token", distribution, text)
			if again, _ := ReadToken("token", distribution, token); err == nil && (again != token || len(strings.Fields(token)) != 1) {
				t.Fatalf("%q became %q, then %q", text, token, again)
			}
		}
	})
}
