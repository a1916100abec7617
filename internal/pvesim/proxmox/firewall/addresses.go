package firewall

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

type ipSetAPI struct{ Firewall *State }

var IPSetAddress = param.String.Format(checkNetworkOrAlias)

func (s *ipSetAPI) routes(path string, may permissions) []api.Route {
	guard, fields := param.Set{"digest": digestParam}, param.Set{"nomatch": param.Bool, "comment": param.String}
	set, entry := path+"/{name}", path+"/{name}/{cidr}"
	return []api.Route{
		api.On("GET "+path, nil, may.audit, func(c *api.Call) (any, error) { return withDigest(s.Firewall.sectionIndex(c, ipSets)), nil }),
		api.On("POST "+path, guard.With(param.Set{"name": nameParam.Required(), "rename": nameParam, "comment": param.String}), may.modify,
			func(c *api.Call) (any, error) { return s.Firewall.createSection(c, ipSets) }),
		api.On("GET "+set, nil, may.audit, api.Finding(s.setOfCall, func(_ *api.Call, set *namedList) (any, error) { return withDigest(set.entries), nil })),
		api.On("POST "+set, fields.With(param.Set{"cidr": IPSetAddress.Required()}), may.modify, api.Finding(s.setOfCall, s.addToIPSet)),
		api.On("DELETE "+set, param.Set{"force": param.Bool}, may.modify, api.Finding(s.setOfCall, s.deleteIPSet)),
		api.On("GET "+entry, nil, may.audit, api.Finding(s.setOfCall, readIPSetEntry)),
		api.On("PUT "+entry, fields.With(guard), may.modify, api.Finding(s.setOfCall, updateIPSetEntry)),
		api.On("DELETE "+entry, guard, may.modify, api.Finding(s.setOfCall, removeFromIPSet)),
	}
}

// setOfCall is the IP set that the call's path names, once the call's digest fits it.
func (s *ipSetAPI) setOfCall(c *api.Call) (*namedList, error) {
	set := s.Firewall.fileOfCall(c).ipsets[c.Text("name")]
	if set == nil {
		return nil, reply.Fail("no such IPSet '%s'", c.Text("name"))
	}
	return set, param.CheckUnmodified(c.Text("digest"), digest(set.entries...))
}

func (s *namedList) position(cidr string) int {
	return slices.IndexFunc(s.entries, func(entry param.Section) bool { return entry["cidr"] == cidr })
}

func ipSetEntry(c *api.Call, cidr string) param.Section {
	entry := withoutBlanks(param.Section{"cidr": cidr, "comment": c.Text("comment")})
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
	slices.SortFunc(set.entries, func(a, b param.Section) int { return strings.Compare(a["cidr"], b["cidr"]) })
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

type aliasAPI struct{ Firewall *State }

func (s *aliasAPI) routes(path string, may permissions) []api.Route {
	guard := param.Set{"digest": digestParam}
	fields := param.Set{"cidr": param.String.Format(checkNetwork).Required(), "comment": param.String}
	return []api.Route{
		api.On("GET "+path, nil, may.audit, func(c *api.Call) (any, error) { return withDigest(s.Firewall.fileOfCall(c).aliasList()), nil }),
		api.On("POST "+path, fields.With(param.Set{"name": nameParam.Required()}), may.modify, s.createAlias),
		api.On("GET "+path+"/{name}", nil, may.audit, s.readAlias),
		api.On("PUT "+path+"/{name}", fields.With(guard, param.Set{"rename": nameParam}), may.modify, s.updateAlias),
		api.On("DELETE "+path+"/{name}", guard, may.modify, s.deleteAlias),
	}
}

func (f *file) aliasList() []param.Section {
	var list []param.Section
	for _, key := range param.SortedKeys(f.aliases) {
		list = append(list, f.aliases[key])
	}
	return list
}

func aliasKey(c *api.Call) string { return strings.ToLower(c.Text("name")) }

func (s *aliasAPI) storeAlias(c *api.Call, name string) {
	cidr, version, _ := networkEntry(c.Text("cidr"))
	s.Firewall.fileOfCall(c).aliases[strings.ToLower(name)] = withoutBlanks(param.Section{
		"name": name, "cidr": cidr, "ipversion": strconv.Itoa(version), "comment": c.Text("comment"),
	})
}

func (s *aliasAPI) createAlias(c *api.Call) (any, error) {
	if s.Firewall.fileOfCall(c).aliases[aliasKey(c)] != nil {
		return nil, reply.BadParam("name", "alias '%s' already exists", c.Text("name"))
	}
	s.storeAlias(c, c.Text("name"))
	return nil, nil
}

func (s *aliasAPI) readAlias(c *api.Call) (any, error) {
	alias := s.Firewall.fileOfCall(c).aliases[aliasKey(c)]
	if alias == nil {
		return nil, reply.BadParam("name", "no such alias")
	}
	o := withDigest([]param.Section{alias})[0]
	delete(o, "digest")
	return o, nil
}

func (s *aliasAPI) updateAlias(c *api.Call) (any, error) {
	f, name := s.Firewall.fileOfCall(c), cmp.Or(c.Text("rename"), c.Text("name"))
	switch err := param.CheckUnmodified(c.Text("digest"), digest(f.aliasList()...)); {
	case err != nil:
		return nil, err
	case f.aliases[aliasKey(c)] == nil:
		return nil, reply.BadParam("name", "no such alias")
	case strings.ToLower(name) != aliasKey(c) && f.aliases[strings.ToLower(name)] != nil:
		return nil, reply.BadParam("name", "alias '%s' already exists", name)
	}
	delete(f.aliases, aliasKey(c))
	s.storeAlias(c, name)
	return nil, nil
}

func (s *aliasAPI) deleteAlias(c *api.Call) (any, error) {
	err := param.CheckUnmodified(c.Text("digest"), digest(s.Firewall.fileOfCall(c).aliasList()...))
	if err == nil {
		delete(s.Firewall.fileOfCall(c).aliases, aliasKey(c))
	}
	return nil, err
}
