package pool

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
)

const nameRule = "must be letters, digits, '.', '-' and '_', in at most three levels such as k8s/prod"

var (
	validName     = regexp.MustCompile(`^[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}$`)
	percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

type model struct {
	ID      types.String `tfsdk:"id"`
	Name    types.String `tfsdk:"name"`
	Comment types.String `tfsdk:"comment"`
}

// with takes over what Proxmox holds, but keeps the user's spelling of an unchanged comment.
func (m model) with(pool *proxmox.Pool) model {
	m.ID, m.Name = types.StringValue(pool.Name), types.StringValue(pool.Name)
	switch {
	case sameComment(m.Comment.ValueString(), pool.Comment):
	case pool.Comment == "":
		m.Comment = types.StringNull()
	default:
		m.Comment = types.StringValue(pool.Comment)
	}
	return m
}

func sameComment(a, b string) bool { return settled(a) == settled(b) }

// settled returns what a comment turns into in the end. Each time Proxmox rewrites user.cfg it
// trims the comment, decodes percent escapes that it never made, and drops a "0" as false.
func settled(comment string) string {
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
