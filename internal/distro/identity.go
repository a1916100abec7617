package distro

import (
	"net/netip"
	"slices"
	"strings"
)

// IdentityFlag is one of the kubelet's flags in which no two nodes may be alike, with the placeholder that makes it differ.
type IdentityFlag struct{ Name, Placeholder string }

var identityFlags = []IdentityFlag{{"hostname-override", "{{node-name}}"}, {"node-ip", "{{node-ip}}"}, {"provider-id", "{{provider-id}}"}}

// NoteKubeletFlag adds the flag to FixedIdentity, if it belongs there.
func (s *ConfigSummary) NoteKubeletFlag(name, value string) {
	// With an empty value or an address of zeros, the kubelet finds its own.
	isFixed := func(part string) bool {
		address, _ := netip.ParseAddr(part)
		return part != "" && !address.IsUnspecified()
	}
	if !slices.ContainsFunc(strings.Split(value, ","), isFixed) || strings.Contains(value, "{{") {
		return
	}
	if i := slices.IndexFunc(identityFlags, func(flag IdentityFlag) bool { return flag.Name == name }); i >= 0 {
		s.FixedIdentity = append(s.FixedIdentity, identityFlags[i])
	}
}
