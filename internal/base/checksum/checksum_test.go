package checksum_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/checksum"
)

const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestEveryUsualSpellingVerifiesTheSameData(t *testing.T) {
	for _, text := range []string{
		abc, strings.ToUpper(abc), "sha256:" + abc, "SHA-256: " + abc, "sha256=" + abc, "SHA2-256:" + abc, "sha256sum(a.img)= " + abc, "sha256 " + abc, "\ufeff " + abc + "\r\n",
		abc + "  a b.img", abc + " *a.img", "SHA256 (a.img) = " + abc, "SHA2-256(a.img)= " + abc,
		"sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=", "900150983cd24fb0d6963f7d28e17f72",
	} {
		sum, err := checksum.Parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, data := range []string{"abc", "abd"} {
			v := sum.Verifier()
			_, _ = v.Write([]byte(data))
			if err := v.Verify(); (err == nil) != (data == "abc") {
				t.Errorf("%q against %q: %v", data, text, err)
			}
		}
	}
}

func TestWhatIsNotOneChecksumIsRefused(t *testing.T) {
	for _, text := range []string{"", " ", "sha256:", abc[1:], "sha512:" + abc, "crc32:" + abc, abc + "  a\n" + abc + "  b", "https://example.com/SHA256SUMS"} {
		if sum, err := checksum.Parse(text); err == nil {
			t.Errorf("%q was read as %s", text, sum)
		}
	}
}
