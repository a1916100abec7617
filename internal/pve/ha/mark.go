package ha

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// entryMark says in a comment whose resource, group or rule it is. Proxmox's migration renames a group
// but keeps its comment, so nothing is recognised by name.
type entryMark struct {
	group, claim string
	// vm is the one that a group or node-affinity rule was made for.
	vm int
	// order is the rotation that the VM was given, which outlasts failovers and edits by hand.
	order []string
}

var markText = regexp.MustCompile(`(?:^|\s)pve-k8s/v1 (\S+)`)

// String needs no escapes, which matters: Proxmox decodes them in a rule's comment but not in a group's.
func (m entryMark) String() string {
	text := "Managed by Terraform. pve-k8s/v1 ha=" + m.group + "&claim=" + m.claim
	if m.vm != 0 {
		text += "&vm=" + strconv.Itoa(m.vm)
	}
	if len(m.order) > 0 {
		text += "&order=" + strings.Join(m.order, ".")
	}
	return text
}

// parseMark returns the zero mark for a comment that has none.
func parseMark(comment string) entryMark {
	match := markText.FindStringSubmatch(comment)
	if match == nil {
		return entryMark{}
	}
	fields, _ := url.ParseQuery(match[1])
	m := entryMark{group: fields.Get("ha"), claim: fields.Get("claim")}
	m.vm, _ = strconv.Atoi(fields.Get("vm"))
	m.order = strings.FieldsFunc(fields.Get("order"), func(r rune) bool { return r == '.' })
	return m
}

// sameMark ignores what people have written around it.
func sameMark(a, b string) bool { return parseMark(a).String() == parseMark(b).String() }
