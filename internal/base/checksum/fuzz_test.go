package checksum_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestAChecksumReadsAlikeHoweverItsFileWasSaved(t *testing.T) {
	saved.Alike(t, strings.Repeat("ab", 32)+"  app.yaml\n", func(text string) (string, error) {
		sum, err := checksum.Parse(text)
		return sum.String(), err
	})
}

func FuzzAChecksumReadsBackAndFitsItsAlgorithm(f *testing.F) {
	digits := strings.Repeat("aB", 32)
	for _, seed := range []string{digits + " *a.yaml", "SHA2-256(a)= " + digits, "sha256-" + strings.Repeat("A", 43) + "=", "md5:" + digits, "\u00a0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sum, err := checksum.Parse(text)
		if err != nil {
			return
		}
		if again, err := checksum.Parse(sum.String()); err != nil || again != sum || len(sum.Hex) != 2*sum.Verifier().Size() {
			t.Fatalf("%q became %s, then %s, %v", text, sum, again, err)
		}
	})
}
