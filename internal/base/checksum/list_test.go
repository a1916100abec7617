package checksum

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

var listedHashes = strings.NewReplacer(
	"WANT512", strings.Repeat("5a", 64), "WANT", strings.Repeat("ab", 32), "OTHER", strings.Repeat("cd", 32), "WEAK", strings.Repeat("ef", 16))

func findIn(list, file string) (string, error) {
	parsed, err := ParseList(list)
	if err != nil {
		return "", err
	}
	sum, err := parsed.Find(file)
	return sum.String(), err
}

const signedList = `-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA256

# disk.raw.xz: 412345678 bytes
SHA256 (disk.raw.xz) = OTHER
# disk.qcow2: 512345678 bytes
SHA256 (disk.qcow2) = WANT
-----BEGIN PGP SIGNATURE-----

OTHER
=AbCd
-----END PGP SIGNATURE-----
`

func TestAnImageIsFoundInEachPublishersKindOfList(t *testing.T) {
	for kind, list := range map[string]string{
		"binary mode, as Ubuntu's":           "OTHER *disk.qcow2.manifest\nWANT *disk.qcow2\nOTHER *old-disk.qcow2\n",
		"text mode, as Alma's and Talos's":   "OTHER  disk.iso\nWANT  disk.qcow2\n",
		"signed and tagged, as Fedora's":     signedList,
		"tagged with a comment, as Rocky's":  "# disk.qcow2: 1 bytes\nSHA256 (disk.qcow2) = WANT\n",
		"OpenSSL's":                          "SHA2-256(disk.iso)= OTHER\nSHA2-256(disk.qcow2)= WANT\n",
		"from find":                          "OTHER  ./disk.iso\nWANT  ./disk.qcow2\n",
		"from a build folder":                "OTHER  _out/disk.iso\nWANT  _out/disk.qcow2\n",
		"with a folder for each":             "OTHER  arm64/disk.qcow2\nOTHER  disk.qcow2\nWANT  amd64/disk.qcow2\n",
		"with tabs, as Packer writes":        "OTHER\tdisk.iso\nWANT\tdisk.qcow2\n",
		"with several algorithms":            "# MD5 HASH\nWEAK  disk.qcow2\n# SHA256 HASH\nWANT  disk.qcow2\n",
		"with a line commented out":          "#OTHER  disk.qcow2\n# SHA256 (disk.qcow2) = OTHER\nWANT  disk.qcow2\n",
		"a bare hash":                        "WANT\n",
		"a hash of what was piped to it":     "WANT  -\n",
		"the same line twice, and with a \\": "WANT  disk.qcow2\n\\WANT  out\\\\disk.qcow2\nWANT  disk.qcow2\n",
	} {
		read := func(text string) (string, error) { return findIn(text, "/images/amd64/disk.qcow2") }
		list = listedHashes.Replace(list)
		if got, err := read(list); got != listedHashes.Replace("sha256:WANT") || err != nil {
			t.Errorf("%s: got %s, %v", kind, got, err)
			continue
		}
		saved.Alike(t, list, read)
	}
	if got, err := findIn(listedHashes.Replace("WANT512  my disk (2).raw\n"), "my disk (2).raw"); got != listedHashes.Replace("sha512:WANT512") || err != nil {
		t.Errorf("SHA-512, as Debian's: got %s, %v", got, err)
	}
}

func TestAListWithoutOneAnswerSaysWhy(t *testing.T) {
	for list, want := range map[string]string{
		"OTHER  a.img\nOTHER  old-disk.qcow2\n":        `no entry for "disk.qcow2", only for a.img, old-disk.qcow2`,
		"OTHER  a.img\n":                               "no entry",
		"OTHER  a.img\nWANT\n":                         "no entry",
		"WANT  a/disk.qcow2\nOTHER  b/disk.qcow2\n":    "several different",
		"WANT\nOTHER\n":                                "several different",
		"\n<!DOCTYPE html>\n<pre>\nWANT  disk.qcow2\n": "web page",
		"-----BEGIN PGP SIGNATURE-----\n\nWANT\n":      "no line with a checksum",
		"abc123  disk.qcow2\n":                         "no line with a checksum",
		"":                                             "no line with a checksum",
	} {
		if got, err := findIn(listedHashes.Replace(list), "disk.qcow2"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %q", list, got, err, want)
		}
	}
}

func TestEachFileOfARandomListGetsItsOwnHash(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	forms := []string{"%s  %s\n", "%s *%s\r\n", "%s  ./%s\n", "SHA256 (%[2]s) = %[1]s\n"}
	for range 200 {
		hashes, list := map[string]string{}, ""
		for range 8 {
			name := "x"
			for range random.IntN(4) {
				name += []string{"x", ".", "-", " x", "(", ")", "=", "*", "é"}[random.IntN(9)]
			}
			if hashes[name] == "" {
				hashes[name] = fmt.Sprintf("%064x", random.Uint64())
				list += fmt.Sprintf(forms[random.IntN(len(forms))], hashes[name], name)
			}
		}
		for name, want := range hashes {
			if got, err := findIn(list, "/"+name); got != "sha256:"+want || err != nil {
				t.Fatalf("%q in\n%s: got %s, %v", name, list, got, err)
			}
		}
	}
}
