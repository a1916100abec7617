package pool

import (
	"encoding/hex"
	"regexp"
	"strings"
)

var percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// SameComment tells whether two comments differ only by what Proxmox itself does to them.
func SameComment(a, b string) bool { return afterRewrites(a) == afterRewrites(b) }

// afterRewrites returns what a comment turns into in the end. Each time Proxmox rewrites user.cfg it
// trims the comment, decodes percent escapes that it never made, and drops a "0" as false.
func afterRewrites(comment string) string {
	for {
		next := percentEscape.ReplaceAllStringFunc(strings.TrimSpace(comment), func(escape string) string {
			decoded, _ := hex.DecodeString(escape[1:])
			return string(decoded)
		})
		if next == comment {
			break
		}
		comment = next
	}
	if comment == "0" {
		return ""
	}
	// Bytes that are not UTF-8 come back as replacement characters, in no certain number.
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(comment, ""), "\ufffd", ""))
}
