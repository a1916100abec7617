package image

import (
	"net/url"
	"testing"
)

func FuzzAnImageURLIsShownWithoutItsSecrets(f *testing.F) {
	for _, seed := range []string{"https://u:p@example.com/a%20b.img.xz?sig=1#x", "http://[::1]:80/a%3Fb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := ParseURL(text)
		if err != nil {
			return
		}
		shown := Source{URL: u}.String()
		if again, err := url.Parse(shown); err == nil && (again.User != nil || again.RawQuery != "" || again.Path != u.Path) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
	})
}
