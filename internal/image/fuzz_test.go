package image

import (
	"net/url"
	"strings"
	"testing"

	"terraform-provider-pve/internal/testenv/saved"
)

func TestAChecksumReadsAlikeHoweverItsFileWasSaved(t *testing.T) {
	saved.Alike(t, strings.Repeat("ab", 32)+" *disk.img\n", func(text string) (string, error) {
		sum, err := ParseChecksum(text)
		return sum.String(), err
	})
}

func FuzzAChecksumReadsBackAndFitsItsAlgorithm(f *testing.F) {
	digits := strings.Repeat("aB", 32)
	for _, seed := range []string{digits + " *a.img", "SHA256 (a) = " + digits, "sha512:" + digits} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sum, err := ParseChecksum(text)
		if err != nil || sum.IsZero() {
			return
		}
		if again, err := ParseChecksum(sum.String()); err != nil || again != sum || len(sum.Hex) != 2*sum.Verifier().Size() {
			t.Fatalf("%q became %s, then %s, %v", text, sum, again, err)
		}
	})
}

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
