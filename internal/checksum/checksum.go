// Package checksum reads a checksum as people paste it, and verifies data against it.
package checksum

import (
	"crypto/md5" // Some publishers offer nothing stronger than these two.
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/textfile"
)

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

var (
	bsdLine  = regexp.MustCompile(`^(?i)(md5|sha[-\d]+) ?\(.*\) ?= ?(\S+)$`)
	prefixed = regexp.MustCompile(`^(?i)(md5|sha-?(?:1|224|256|384|512))(?:sum)?\s*[-:=\s]\s*(\S+)`)

	errSpelling = errors.New(`it is not a checksum: write one such as "sha256:" and 64 hexadecimal digits, or paste the file's line from SHA256SUMS`)
)

// Sum is a digest and its algorithm. Two spellings of one checksum are equal. The zero value is none.
type Sum struct {
	// Algorithm is md5, sha1, sha224, sha256, sha384 or sha512, as Proxmox names them.
	Algorithm string
	// Hex is the digest in lower case.
	Hex string
}

// Parse accepts bare hexadecimal, "sha256:HEX", "sha256-BASE64", and one line of sha256sum or of BSD's sha256, in either case.
func Parse(text string) (Sum, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return Sum{}, err
	}
	if text = strings.TrimSpace(text); text == "" || strings.ContainsAny(text, "\r\n") {
		return Sum{}, errSpelling
	}
	name, digits := "", strings.Fields(text)[0]
	for _, form := range []*regexp.Regexp{prefixed, bsdLine} {
		if m := form.FindStringSubmatch(text); m != nil {
			name, digits = strings.NewReplacer("sha2-", "sha", "-", "").Replace(strings.ToLower(m[1])), m[2]
		}
	}
	digest, err := hex.DecodeString(digits)
	if err != nil && name != "" {
		digest, err = base64.StdEncoding.DecodeString(digits)
	}
	if err != nil {
		return Sum{}, errSpelling
	}
	for algorithm, newHash := range algorithms {
		switch size := newHash().Size(); {
		case size == len(digest) && (name == "" || name == algorithm):
			return Sum{algorithm, hex.EncodeToString(digest)}, nil
		case name == algorithm:
			return Sum{}, fmt.Errorf("a checksum of %s has %d hexadecimal digits, and this has %d characters: copy all of it, or correct the algorithm", name, 2*size, len(digits))
		}
	}
	return Sum{}, errSpelling
}

func (s Sum) String() string { return s.Algorithm + ":" + s.Hex }

// IsZero tells that there is no checksum.
func (s Sum) IsZero() bool { return s.Hex == "" }

// AlgorithmOf names the algorithm whose digests have so many hexadecimal digits.
func AlgorithmOf(digits int) (string, bool) {
	for name, newHash := range algorithms {
		if 2*newHash().Size() == digits {
			return name, true
		}
	}
	return "", false
}

// Verifier is a writer that hashes what it is given.
type Verifier struct {
	hash.Hash
	want Sum
}

// Verifier starts a check against a Sum that Parse returned.
func (s Sum) Verifier() *Verifier { return &Verifier{algorithms[s.Algorithm](), s} }

// Verify returns a *MismatchError unless what was written has the checksum.
func (v *Verifier) Verify() error {
	if got := (Sum{v.want.Algorithm, hex.EncodeToString(v.Sum(nil))}); got != v.want {
		return &MismatchError{Want: v.want, Got: got}
	}
	return nil
}

// MismatchError says that data has another checksum.
type MismatchError struct{ Want, Got Sum }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("its checksum is %s, not %s", e.Got, e.Want)
}
