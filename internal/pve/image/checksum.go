// Package image knows where a disk image comes from, what it should hash to, and how to unpack it.
package image

import (
	"errors"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/problem"
)

// ParseChecksum reads image.checksum. Blank text is no checksum.
func ParseChecksum(text string) (checksum.Sum, error) {
	sum, err := checksum.Parse(text)
	if err != nil && !errors.Is(err, checksum.ErrBlank) {
		return sum, problem.At("image.checksum", "The image's checksum cannot be read", "It is not a checksum: %w.", err)
	}
	return sum, nil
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
