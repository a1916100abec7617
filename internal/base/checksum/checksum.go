// Package checksum reads a checksum as people paste it, and verifies data against it.
package checksum

import (
	"crypto/md5"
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

	"terraform-provider-pve/internal/base/textfile"
)

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

const algorithmName = `(?i)(md-?5|sha-?(?:2-)?(?:1|224|256|384|512))(?:sum)?`

var (
	// SHA256 (file) = HEX from BSD and Fedora, and SHA2-256(file)= HEX from OpenSSL.
	taggedLine = regexp.MustCompile(`^` + algorithmName + ` ?\(.*\) ?= ?(\S+)$`)
	prefixed   = regexp.MustCompile(`^` + algorithmName + `\s*[-:=\s]\s*(\S+)`)
	hexDigits  = regexp.MustCompile(`^[[:xdigit:]]+$`)

	// ErrBlank is Parse's error for text that holds nothing.
	ErrBlank    = errors.New("it is blank")
	errList     = errors.New("it names or holds a list of them. Copy the file's own line from that list")
	errSpelling = errors.New(`write it as "sha256:HEX", as bare hex digits, or as the file's line of a SHA256SUMS file`)
)

// Sum is a digest and its algorithm. Two spellings of one checksum are equal. The zero value is none.
type Sum struct {
	// Algorithm is md5, sha1, sha224, sha256, sha384 or sha512, as Proxmox names them.
	Algorithm string
	// Hex is the digest in lower case.
	Hex string
}

// Parse accepts bare hexadecimal, "sha256:HEX", "sha256-BASE64", and one line of sha256sum or of BSD's sha256, in either case.
// Its errors complete "It is not a checksum:".
func Parse(text string) (Sum, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return Sum{}, err
	}
	if text = strings.TrimSpace(text); text == "" {
		return Sum{}, fmt.Errorf("%w, so %w", ErrBlank, errSpelling)
	}
	named, digits := split(text)
	if strings.ContainsAny(text, "\r\n") || strings.HasPrefix(digits, "file:") || strings.Contains(digits, "://") {
		return Sum{}, errList
	}
	if !hexDigits.MatchString(digits) {
		digest, err := base64.StdEncoding.DecodeString(digits)
		if err != nil || named == "" {
			return Sum{}, errSpelling
		}
		digits = hex.EncodeToString(digest)
	}
	switch algorithm := algorithmOf(len(digits)); {
	case algorithm == "":
		return Sum{}, fmt.Errorf("it has %d hex digits, where SHA-256 has 64 and SHA-512 has 128. Copy it again", len(digits))
	case named != "" && named != algorithm:
		return Sum{}, fmt.Errorf("it says %s, but has the %d digits of %s. Correct the one or the other", named, len(digits), algorithm)
	default:
		return Sum{algorithm, strings.ToLower(digits)}, nil
	}
}

// split returns the algorithm that a line names, if any, and its digest as it is written.
func split(line string) (algorithm, digest string) {
	for _, form := range []*regexp.Regexp{taggedLine, prefixed} {
		if m := form.FindStringSubmatch(line); m != nil {
			return strings.NewReplacer("sha2-", "sha", "-", "").Replace(strings.ToLower(m[1])), m[2]
		}
	}
	return "", strings.Fields(line)[0]
}

func algorithmOf(digits int) string {
	for name, newHash := range algorithms {
		if 2*newHash().Size() == digits {
			return name
		}
	}
	return ""
}

func (s Sum) String() string { return s.Algorithm + ":" + s.Hex }

// IsZero tells that there is no checksum.
func (s Sum) IsZero() bool { return s.Hex == "" }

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
