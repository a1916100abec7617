package firewall

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// ipSetAPI serves the IP sets of a firewall file.
type ipSetAPI struct{ Firewall *State }

var IPSetAddress = param.String.Format(checkNetworkOrAlias)

func (s *ipSetAPI) routes(path string, may permissions) []api.Route {
	guard, fields := param.Set{"digest": digestParam}, param.Set{"nomatch": param.Bool, "comment": param.String}
	set, entry := path+"/{name}", path+"/{name}/{cidr}"
	return []api.Route{
		api.On("GET "+path, nil, may.audit, func(c *api.Call) (any, error) { return withDigest(s.Firewall.sectionIndex(c, ipSets)), nil }),
		api.On("POST "+path, guard.With(param.Set{"name": nameParam.Required(), "rename": nameParam, "comment": param.String}), may.modify,
			func(c *api.Call) (any, error) { return s.Firewall.createSection(c, ipSets) }),
		api.On("GET "+set, nil, may.audit, s.ipSetHandler(func(_ *api.Call, set *namedList) (any, error) { return withDigest(set.entries), nil })),
		api.On("POST "+set, fields.With(param.Set{"cidr": IPSetAddress.Required()}), may.modify, s.ipSetHandler(s.addToIPSet)),
		api.On("DELETE "+set, param.Set{"force": param.Bool}, may.modify, s.ipSetHandler(s.deleteIPSet)),
		api.On("GET "+entry, nil, may.audit, s.ipSetHandler(readIPSetEntry)),
		api.On("PUT "+entry, fields.With(guard), may.modify, s.ipSetHandler(updateIPSetEntry)),
		api.On("DELETE "+entry, guard, may.modify, s.ipSetHandler(removeFromIPSet)),
	}
}

func (s *ipSetAPI) ipSetHandler(handle func(*api.Call, *namedList) (any, error)) api.Handler {
	return func(c *api.Call) (any, error) {
		set := s.Firewall.fileOfCall(c).ipsets[c.Text("name")]
		if set == nil {
			return nil, reply.Fail("no such IPSet '%s'", c.Text("name"))
		}
		if err := conf.CheckUnmodified(c.Text("digest"), digest(set.entries...)); err != nil {
			return nil, err
		}
		return handle(c, set)
	}
}

func (s *namedList) position(cidr string) int {
	return slices.IndexFunc(s.entries, func(entry conf.Section) bool { return entry["cidr"] == cidr })
}

func ipSetEntry(c *api.Call, cidr string) conf.Section {
	entry := withoutBlanks(conf.Section{"cidr": cidr, "comment": c.Text("comment")})
	if c.Flag("nomatch") {
		entry["nomatch"] = "1"
	}
	return entry
}

// deleteIPSet does not look for rules that use the set.
func (s *ipSetAPI) deleteIPSet(c *api.Call, set *namedList) (any, error) {
	if len(set.entries) > 0 && !c.Flag("force") {
		return nil, reply.Fail("IPSet '%s' is not empty", c.Text("name"))
	}
	delete(s.Firewall.fileOfCall(c).ipsets, c.Text("name"))
	return nil, nil
}

func (s *ipSetAPI) addToIPSet(c *api.Call, set *namedList) (any, error) {
	cidr := c.Text("cidr")
	if alias := aliasReference.FindStringSubmatch(cidr); alias != nil && s.Firewall.findAlias(c, alias[1], alias[2]) == nil {
		return nil, reply.Fail("no such alias '%s'", alias[2])
	}
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		cidr, _, _ = networkEntry(prefix.Masked().String())
	}
	switch {
	case set.position(cidr) >= 0:
		return nil, reply.BadParam("cidr", "address '%s' already exists", cidr)
	case strings.HasSuffix(cidr, "/0"):
		return nil, reply.BadParam("cidr", "a zero prefix is not allowed in ipset entries")
	}
	set.entries = append(set.entries, ipSetEntry(c, cidr))
	slices.SortFunc(set.entries, func(a, b conf.Section) int { return strings.Compare(a["cidr"], b["cidr"]) })
	return nil, nil
}

func readIPSetEntry(c *api.Call, set *namedList) (any, error) {
	if i := set.position(c.Text("cidr")); i >= 0 {
		return withDigest(set.entries)[i], nil
	}
	return nil, reply.BadParam("cidr", "no such IP/Network")
}

func updateIPSetEntry(c *api.Call, set *namedList) (any, error) {
	i := set.position(c.Text("cidr"))
	if i < 0 {
		return nil, reply.BadParam("cidr", "no such IP/Network")
	}
	set.entries[i] = ipSetEntry(c, c.Text("cidr"))
	return nil, nil
}

// removeFromIPSet succeeds also when nothing is spelled exactly so.
func removeFromIPSet(c *api.Call, set *namedList) (any, error) {
	if i := set.position(c.Text("cidr")); i >= 0 {
		set.entries = slices.Delete(set.entries, i, i+1)
	}
	return nil, nil
}
