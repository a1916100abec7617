package image

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/checksum"
)

func TestEverySpellingOfAChecksumMeansTheSame(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for name, size := range map[string]int{"md5": 16, "sha1": 20, "sha224": 28, "sha256": 32, "sha384": 48, "sha512": 64} {
		for range 20 {
			sum := make([]byte, size)
			_, _ = random.Read(sum)
			want := checksum.Sum{Algorithm: name, Hex: fmt.Sprintf("%x", sum)}
			for _, spelling := range []string{"HEX", " HEX\n", "ALG:HEX", "ALG=HEX", "HEX *noble.img", "HEX  my disk.img", "ALG (a (1).img) = HEX", "ALG(a.img)= HEX"} {
				text := strings.NewReplacer("HEX", want.Hex, "ALG", name).Replace(spelling)
				for _, text := range []string{text, strings.ToUpper(text)} {
					if got, err := ParseChecksum(text); got != want || err != nil {
						t.Fatalf("%q gives %v, %v", text, got, err)
					}
				}
			}
			for _, text := range []string{want.Hex[1:], "blake3:" + want.Hex, "file:SHA256SUMS", want.Hex + " a\n" + want.Hex + " b", "x" + want.Hex[1:]} {
				if got, err := ParseChecksum(text); err == nil {
					t.Fatalf("%q gives %v", text, got)
				}
			}
		}
	}
}

func TestABlankChecksumIsNone(t *testing.T) {
	for _, text := range []string{"", " \n", "\ufeff"} {
		if got, err := ParseChecksum(text); !got.IsZero() || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
