// Package image knows where a disk image comes from, what it should hash to, and how to unpack it.
package image

import (
	"errors"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/checksum"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/textfile"
)

var (
	// SHA256 (file) = HEX from BSD and Fedora, and SHA2-256(file)= HEX from OpenSSL.
	taggedLine = regexp.MustCompile(`^([\w-]+) ?\(.*\) ?= ?([[:xdigit:]]+)$`)
	// HEX, with an algorithm before it or a file's name after it.
	plainLine = regexp.MustCompile(`^(?:([\w-]+)[:=] ?)?([[:xdigit:]]+)(?:[ \t]+\S.*)?$`)
)

// ParseChecksum takes the spellings that publishers use. Blank text is no checksum.
func ParseChecksum(text string) (checksum.Sum, error) {
	const attribute, summary = "image.checksum", "The image's checksum cannot be read"
	text, err := textfile.Decode(text)
	if err != nil {
		return checksum.Sum{}, problem.At(attribute, summary, "It is not a checksum: %w.", err)
	}
	if text = strings.TrimSpace(text); text == "" {
		return checksum.Sum{}, nil
	}
	if strings.HasPrefix(text, "file:") || strings.Contains(text, "://") || strings.Contains(text, "\n") {
		return checksum.Sum{}, problem.At(attribute, summary, "It names or holds a list of checksums. Copy the image's own line from that list.")
	}
	match := taggedLine.FindStringSubmatch(text)
	if match == nil {
		match = plainLine.FindStringSubmatch(text)
	}
	if match == nil {
		return checksum.Sum{}, problem.At(attribute, summary, `Write it as "sha256:HEX", as bare hex digits, or as the image's line of a SHA256SUMS file.`)
	}
	named := strings.NewReplacer("sha2-", "sha", "-", "", "sum", "").Replace(strings.ToLower(match[1]))
	name, known := checksum.AlgorithmOf(len(match[2]))
	switch {
	case !known:
		return checksum.Sum{}, problem.At(attribute, summary, "It has %d hex digits, where SHA-256 has 64 and SHA-512 has 128. Copy it again.", len(match[2]))
	case named != "" && named != name:
		return checksum.Sum{}, problem.At(attribute, summary, "It says %.20s, but has the %d digits of %s. Correct the one or the other.", match[1], len(match[2]), name)
	}
	return checksum.Sum{Algorithm: name, Hex: strings.ToLower(match[2])}, nil
}

// Mismatch is the error for a source whose bytes hash to got.
func (s Source) Mismatch(got string) error {
	return problem.At("image.checksum", "The image does not match its checksum",
		"%s has %s:%s, not %s. The checksum covers the file as it is published, before any unpacking. "+
			"If its publisher has replaced the file, take the new checksum, or a URL that names one release.", s, s.Checksum.Algorithm, got, s.Checksum.Hex)
}

func (s Source) verify(published *checksum.Verifier) error {
	if mismatch, ok := errors.AsType[*checksum.MismatchError](published.Verify()); ok && !s.Checksum.IsZero() {
		return s.Mismatch(mismatch.Got.Hex)
	}
	return nil
}
