// Package image knows where a disk image comes from, what it should hash to, and how to unpack it.
package image

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/textfile"
)

// Checksum is a hash in lower-case hex, under Proxmox's name for its algorithm. The zero value is none.
type Checksum struct{ Algorithm, Hex string }

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

var (
	// SHA256 (file) = HEX from BSD and Fedora, and SHA2-256(file)= HEX from OpenSSL.
	taggedLine = regexp.MustCompile(`^([\w-]+) ?\(.*\) ?= ?([[:xdigit:]]+)$`)
	// HEX, with an algorithm before it or a file's name after it.
	plainLine = regexp.MustCompile(`^(?:([\w-]+)[:=] ?)?([[:xdigit:]]+)(?:[ \t]+\S.*)?$`)
)

// ParseChecksum takes the spellings that publishers use. Blank text is no checksum.
func ParseChecksum(text string) (Checksum, error) {
	const attribute, summary = "image.checksum", "The image's checksum cannot be read"
	text, err := textfile.Decode(text)
	if err != nil {
		return Checksum{}, problem.At(attribute, summary, "It is not a checksum: %w.", err)
	}
	if text = strings.TrimSpace(text); text == "" {
		return Checksum{}, nil
	}
	if strings.HasPrefix(text, "file:") || strings.Contains(text, "://") || strings.Contains(text, "\n") {
		return Checksum{}, problem.At(attribute, summary, "It names or holds a list of checksums. Copy the image's own line from that list.")
	}
	match := taggedLine.FindStringSubmatch(text)
	if match == nil {
		match = plainLine.FindStringSubmatch(text)
	}
	if match == nil {
		return Checksum{}, problem.At(attribute, summary, `Write it as "sha256:HEX", as bare hex digits, or as the image's line of a SHA256SUMS file.`)
	}
	named := strings.NewReplacer("sha2-", "sha", "-", "", "sum", "").Replace(strings.ToLower(match[1]))
	for name, start := range algorithms {
		if start().Size()*2 != len(match[2]) {
			continue
		}
		if named != "" && named != name {
			return Checksum{}, problem.At(attribute, summary, "It says %.20s, but has the %d digits of %s. Correct the one or the other.", match[1], len(match[2]), name)
		}
		return Checksum{name, strings.ToLower(match[2])}, nil
	}
	return Checksum{}, problem.At(attribute, summary, "It has %d hex digits, where SHA-256 has 64 and SHA-512 has 128. Copy it again.", len(match[2]))
}

func (c Checksum) String() string { return c.Algorithm + ":" + c.Hex }

// IsZero tells that there is no checksum.
func (c Checksum) IsZero() bool { return c.Hex == "" }

// Mismatch is the error for a source whose bytes hash to got.
func (s Source) Mismatch(got string) error {
	return problem.At("image.checksum", "The image does not match its checksum",
		"%s has %s:%s, not %s. The checksum covers the file as it is published, before any unpacking. "+
			"If its publisher has replaced the file, take the new checksum, or a URL that names one release.", s, s.Checksum.Algorithm, got, s.Checksum.Hex)
}

func (s Source) verify(sum hash.Hash) error {
	if got := hex.EncodeToString(sum.Sum(nil)); !s.Checksum.IsZero() && got != s.Checksum.Hex {
		return s.Mismatch(got)
	}
	return nil
}
