package pki

import (
	"net/url"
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
