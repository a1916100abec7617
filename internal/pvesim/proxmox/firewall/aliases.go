package firewall

import (
	"cmp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// aliasAPI serves the aliases of a firewall file.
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

func (f *file) aliasList() []conf.Section {
	var list []conf.Section
	for _, key := range conf.SortedKeys(f.aliases) {
		list = append(list, f.aliases[key])
	}
	return list
}

func aliasKey(c *api.Call) string { return strings.ToLower(c.Text("name")) }

func (s *aliasAPI) storeAlias(c *api.Call, name string) {
	cidr, version, _ := networkEntry(c.Text("cidr"))
	s.Firewall.fileOfCall(c).aliases[strings.ToLower(name)] = withoutBlanks(conf.Section{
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
	o := withDigest([]conf.Section{alias})[0]
	delete(o, "digest")
	return o, nil
}

func (s *aliasAPI) updateAlias(c *api.Call) (any, error) {
	f, name := s.Firewall.fileOfCall(c), cmp.Or(c.Text("rename"), c.Text("name"))
	switch err := conf.CheckUnmodified(c.Text("digest"), digest(f.aliasList()...)); {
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
	err := conf.CheckUnmodified(c.Text("digest"), digest(s.Firewall.fileOfCall(c).aliasList()...))
	if err == nil {
		delete(s.Firewall.fileOfCall(c).aliases, aliasKey(c))
	}
	return nil, err
}
