package pvesim

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

var ipSetAddress = param.String.Format(checkNetworkOrAlias)

func ipSetRoutes(path string, may firewallAccess) []route {
	guard, fields := param.Set{"digest": firewallDigestParam}, param.Set{"nomatch": param.Bool, "comment": param.String}
	set, entry := path+"/{name}", path+"/{name}/{cidr}"
	return []route{
		{"GET " + path, nil, may.audit, ipSets.list},
		{"POST " + path, guard.With(param.Set{"name": firewallName.Required(), "rename": firewallName, "comment": param.String}), may.modify, ipSets.create},
		{"GET " + set, nil, may.audit, ipSetHandler(func(_ *call, s *firewallSection) (any, error) { return firewallList(s.entries), nil })},
		{"POST " + set, fields.With(param.Set{"cidr": ipSetAddress.Required()}), may.modify, ipSetHandler(addToIPSet)},
		{"DELETE " + set, param.Set{"force": param.Bool}, may.modify, ipSetHandler(deleteIPSet)},
		{"GET " + entry, nil, may.audit, ipSetHandler(readIPSetEntry)},
		{"PUT " + entry, fields.With(guard), may.modify, ipSetHandler(updateIPSetEntry)},
		{"DELETE " + entry, guard, may.modify, ipSetHandler(removeFromIPSet)},
	}
}

func ipSetHandler(handle func(*call, *firewallSection) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		set := c.firewall().ipsets[c.text("name")]
		if set == nil {
			return nil, fail("no such IPSet '%s'", c.text("name"))
		}
		if err := checkUnmodified(c.text("digest"), firewallDigest(set.entries...)); err != nil {
			return nil, err
		}
		return handle(c, set)
	}
}

func (s *firewallSection) position(cidr string) int {
	return slices.IndexFunc(s.entries, func(entry config) bool { return entry["cidr"] == cidr })
}

func (c *call) ipSetEntry(cidr string) config {
	entry := withoutBlanks(config{"cidr": cidr, "comment": c.text("comment")})
	if c.flag("nomatch") {
		entry["nomatch"] = "1"
	}
	return entry
}

// deleteIPSet does not look for rules that use the set.
func deleteIPSet(c *call, set *firewallSection) (any, error) {
	if len(set.entries) > 0 && !c.flag("force") {
		return nil, fail("IPSet '%s' is not empty", c.text("name"))
	}
	delete(c.firewall().ipsets, c.text("name"))
	return nil, nil
}

func addToIPSet(c *call, set *firewallSection) (any, error) {
	cidr := c.text("cidr")
	if alias := aliasReference.FindStringSubmatch(cidr); alias != nil && c.findAlias(alias[1], alias[2]) == nil {
		return nil, fail("no such alias '%s'", alias[2])
	}
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		cidr, _, _ = networkEntry(prefix.Masked().String())
	}
	switch {
	case set.position(cidr) >= 0:
		return nil, badParam("cidr", "address '%s' already exists", cidr)
	case strings.HasSuffix(cidr, "/0"):
		return nil, badParam("cidr", "a zero prefix is not allowed in ipset entries")
	}
	set.entries = append(set.entries, c.ipSetEntry(cidr))
	slices.SortFunc(set.entries, func(a, b config) int { return strings.Compare(a["cidr"], b["cidr"]) })
	return nil, nil
}

func readIPSetEntry(c *call, set *firewallSection) (any, error) {
	if i := set.position(c.text("cidr")); i >= 0 {
		return firewallList(set.entries)[i], nil
	}
	return nil, badParam("cidr", "no such IP/Network")
}

func updateIPSetEntry(c *call, set *firewallSection) (any, error) {
	i := set.position(c.text("cidr"))
	if i < 0 {
		return nil, badParam("cidr", "no such IP/Network")
	}
	set.entries[i] = c.ipSetEntry(c.text("cidr"))
	return nil, nil
}

// removeFromIPSet succeeds also when nothing is spelled exactly so.
func removeFromIPSet(c *call, set *firewallSection) (any, error) {
	if i := set.position(c.text("cidr")); i >= 0 {
		set.entries = slices.Delete(set.entries, i, i+1)
	}
	return nil, nil
}
