package pvesim

import (
	"cmp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

func aliasRoutes(path string, may firewallAccess) []route {
	guard := param.Set{"digest": firewallDigestParam}
	fields := param.Set{"cidr": param.String.Format(checkNetwork).Required(), "comment": param.String}
	return []route{
		{"GET " + path, nil, may.audit, func(c *call) (any, error) { return firewallList(c.firewall().aliasList()), nil }},
		{"POST " + path, fields.With(param.Set{"name": firewallName.Required()}), may.modify, createAlias},
		{"GET " + path + "/{name}", nil, may.audit, readAlias},
		{"PUT " + path + "/{name}", fields.With(guard, param.Set{"rename": firewallName}), may.modify, updateAlias},
		{"DELETE " + path + "/{name}", guard, may.modify, deleteAlias},
	}
}

func (f *firewallFile) aliasList() []config {
	var list []config
	for _, key := range sortedKeys(f.aliases) {
		list = append(list, f.aliases[key])
	}
	return list
}

func (c *call) findAlias(scope, name string) config {
	for _, f := range c.visibleFirewalls(scope) {
		if alias := f.aliases[strings.ToLower(name)]; alias != nil {
			return alias
		}
	}
	return nil
}

func (c *call) aliasKey() string { return strings.ToLower(c.text("name")) }

func (c *call) storeAlias(name string) {
	cidr, version, _ := networkEntry(c.text("cidr"))
	c.firewall().aliases[strings.ToLower(name)] = withoutBlanks(config{
		"name": name, "cidr": cidr, "ipversion": strconv.Itoa(version), "comment": c.text("comment"),
	})
}

func createAlias(c *call) (any, error) {
	if c.firewall().aliases[c.aliasKey()] != nil {
		return nil, badParam("name", "alias '%s' already exists", c.text("name"))
	}
	c.storeAlias(c.text("name"))
	return nil, nil
}

func readAlias(c *call) (any, error) {
	alias := c.firewall().aliases[c.aliasKey()]
	if alias == nil {
		return nil, badParam("name", "no such alias")
	}
	o := firewallList([]config{alias})[0]
	delete(o, "digest")
	return o, nil
}

func updateAlias(c *call) (any, error) {
	f, name := c.firewall(), cmp.Or(c.text("rename"), c.text("name"))
	switch err := checkUnmodified(c.text("digest"), firewallDigest(f.aliasList()...)); {
	case err != nil:
		return nil, err
	case f.aliases[c.aliasKey()] == nil:
		return nil, badParam("name", "no such alias")
	case strings.ToLower(name) != c.aliasKey() && f.aliases[strings.ToLower(name)] != nil:
		return nil, badParam("name", "alias '%s' already exists", name)
	}
	delete(f.aliases, c.aliasKey())
	c.storeAlias(name)
	return nil, nil
}

func deleteAlias(c *call) (any, error) {
	err := checkUnmodified(c.text("digest"), firewallDigest(c.firewall().aliasList()...))
	if err == nil {
		delete(c.firewall().aliases, c.aliasKey())
	}
	return nil, err
}
