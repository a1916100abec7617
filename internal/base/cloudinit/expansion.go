package cloudinit

import (
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/yamltext"
)

// maxExpandedMiB bounds the work that a small file can cause, here and in the guest.
const maxExpandedMiB = 16

func checkExpansion(clean string) error {
	if left := maxExpandedMiB << 20; !(part{}).fits(clean, 0, &left) {
		return problem.New("The cloud-init data expands too far",
			"With its YAML aliases written out and its parts unpacked, it passes %d MiB. Use fewer aliases, and put large files in the template.", maxExpandedMiB)
	}
	return nil
}

// fits takes the size of a part's text, and of the parts within it, from what is left.
func (p part) fits(clean string, depth int, left *int) bool {
	format, size := p.format(clean), len(clean)
	if format == formatCloudConfig || format == formatArchive || format == formatOther && depth == 0 {
		size = yamltext.ExpandedSize(clean)
	}
	if *left -= size; *left < 0 || depth == maxMIMEDepth {
		return *left >= 0
	}
	var parts []part
	switch format {
	case formatMIME:
		parts, _ = mimeParts(clean)
	case formatArchive:
		parts = archiveParts(clean)
	}
	for _, inner := range parts {
		text, err := inner.content()
		if raw, _ := decodeBase64(inner.text); err != nil && (strings.HasPrefix(raw, gzipMagic) || strings.HasPrefix(inner.text, gzipMagic)) {
			*left -= maxInputSize // As much as unpack may have read before it gave up.
		}
		clean, _ := cleanWhitespace(text)
		if *left -= max(len(text)-len(clean), 0); !inner.fits(clean, depth+1, left) {
			return false
		}
	}
	return true
}
