package firewall

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Reference is a source that names an IP set or an alias.
type Reference struct {
	attribute string
	IsSet     bool
	// Scope is dc, sdn or guest, or empty for whichever has the name.
	Scope, Name string
}

// maxReferenceLength is Proxmox's, and counts the scope but not the plus sign.
const maxReferenceLength = 64

var referenceText = regexp.MustCompile(`^(\+)?(?:(dc|guest|sdn)/)?([A-Za-z][A-Za-z0-9_-]+)$`)

func parseReference(attribute, text string) (Reference, bool) {
	text = strings.TrimSpace(text)
	match := referenceText.FindStringSubmatch(text)
	if match == nil || len(text)-len(match[1]) > maxReferenceLength {
		return Reference{}, false
	}
	r := Reference{attribute, match[1] != "", match[2], match[3]}
	return r, r.IsSet || r.Scope != "sdn" // SDN has no aliases.
}

// IsReference tells whether a source names an IP set or an alias, and not addresses.
func IsReference(source string) bool {
	_, ok := parseReference("", source)
	return ok
}

func (r Reference) String() string {
	text := r.Name
	if r.Scope != "" {
		text = r.Scope + "/" + text
	}
	if r.IsSet {
		return "+" + text
	}
	return text
}

func referenceTo(name proxmox.FirewallName) Reference {
	return Reference{IsSet: name.Type == "ipset", Scope: string(name.Scope), Name: string(name.Name)}
}

// References returns the policy's IP sets and aliases.
func (p *Policy) References() []Reference {
	if p == nil {
		return nil
	}
	return slices.Clone(p.references)
}

// IsAmong goes by the scope too. Proxmox accepts a rule whose name is in another scope, and then leaves it out.
func (r Reference) IsAmong(names []proxmox.FirewallName) bool {
	return slices.ContainsFunc(lists.Map(names, referenceTo), func(known Reference) bool {
		sameName := known.Name == r.Name || !r.IsSet && strings.EqualFold(known.Name, r.Name)
		return sameName && known.IsSet == r.IsSet && (r.Scope == "" || r.Scope == known.Scope)
	})
}

// Unknown is the error for a reference that is not among the names.
func (r Reference) Unknown(names []proxmox.FirewallName) error {
	kind, cause := "alias", "Create it under Datacenter > Firewall > Alias"
	switch {
	case r.Scope == "sdn":
		kind, cause = "IP set", "Apply its VNet, grant SDN.Audit on that"
	case r.Scope == "guest":
		kind, cause = "IP set or alias", "Give it to the template, from which a node gets its own"
	case r.IsSet:
		kind, cause = "IP set", "Create it under Datacenter > Firewall > IPSet"
	}
	return problem.At(r.attribute, "Unknown firewall "+kind+" "+r.String(),
		"Proxmox has none of that name. %s, or write an address, a CIDR, a range or one of: %s.",
		cause, problem.Choices(lists.Map(names, func(name proxmox.FirewallName) string { return referenceTo(name).String() })))
}
