package pvesim

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/hasim"
	"terraform-provider-pve/internal/pvesim/param"
)

var haGroupOptions = param.Set{"nodes": param.HANodes, "restricted": param.Bool, "nofailback": param.Bool, "comment": haComment}

func haGroupRoutes() []route {
	const all, one = haPath + "/groups", haPath + "/groups/{group}"
	create := param.Set{"group": param.ConfigID.Required(), "nodes": param.HANodes.Required(), "type": param.Enum("group")}
	return []route{
		{"GET " + all, nil, haRead, whileGroups("index groups", listHAGroups)},
		{"POST " + all, haGroupOptions.With(create), haWrite, whileGroups("create group", createHAGroup)},
		{"GET " + one, nil, haRead, whileGroups("read group", readHAGroup)},
		{"PUT " + one, haGroupOptions.With(haEdit), haWrite, whileGroups("update group", updateHAGroup)},
		{"DELETE " + one, nil, haWrite, whileGroups("delete group", deleteHAGroup)},
	}
}

// groupsMigrated is also true of a release 9 that never had a group.
func (s *Server) groupsMigrated() bool { return s.release >= 9 && len(s.ha.groups) == 0 }

func whileGroups(action string, handle func(*call, string) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if c.groupsMigrated() {
			return nil, fail("cannot %s: ha groups have been migrated to rules", action)
		}
		return handle(c, c.text("group"))
	}
}

func (ha *haState) group(id string) object {
	return ha.groups[id].addTo(object{"group": id, "type": "group", "digest": digest(ha.groups)}, haGroupOptions)
}

func listHAGroups(c *call, _ string) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(c.ha.groups) {
		list = append(list, c.ha.group(id))
	}
	return list, nil
}

func readHAGroup(c *call, id string) (any, error) {
	if c.ha.groups[id] == nil {
		return nil, fail("no such ha group '%s'", id)
	}
	return c.ha.group(id), nil
}

// saveHAGroup takes nodes that do not exist. Proxmox returns them in any order; here it is descending,
// so that a client that relies on the order it sent is found out.
func (c *call) saveHAGroup(id string) error {
	group, err := c.edited(c.ha.groups[id], haGroupOptions, "nodes")
	if err == nil {
		nodes := sortedSet(param.Split(group["nodes"]))
		slices.Reverse(nodes)
		group["nodes"], c.ha.groups[id] = strings.Join(nodes, ","), group
	}
	return err
}

func createHAGroup(c *call, id string) (any, error) {
	if c.ha.groups[id] != nil {
		return nil, fail("create ha group failed: ha group ID '%s' already defined", id)
	}
	return nil, c.saveHAGroup(id)
}

func updateHAGroup(c *call, id string) (any, error) {
	_, err := readHAGroup(c, id)
	if err = firstError(checkUnmodified(c.text("digest"), digest(c.ha.groups)), err); err == nil {
		err = c.saveHAGroup(id)
	}
	return nil, failedTo("update ha group", err)
}

func (ha *haState) members(group string) []string {
	return slices.DeleteFunc(sortedKeys(ha.resources), func(sid string) bool { return ha.resources[sid]["group"] != group })
}

func deleteHAGroup(c *call, id string) (any, error) {
	if members := c.ha.members(id); len(members) > 0 {
		return nil, fail("delete ha group failed: ha group is used by service '%s'", members[0])
	}
	delete(c.ha.groups, id)
	return nil, nil
}

// allRules adds the rule that stands for each group with members, as it is listed and enforced even
// before the migration.
func (ha *haState) allRules() []config {
	rules := slices.Clone(ha.rules)
	for _, id := range sortedKeys(ha.groups) {
		group, members := ha.groups[id], ha.members(id)
		if len(members) == 0 {
			continue
		}
		rule := config{
			"rule": "ha-group-" + id, "type": nodeAffinity, "resources": strings.Join(members, ","),
			"nodes":   hasim.PrintNodes(hasim.ParseNodes(param.Split(group["nodes"]))),
			"comment": cmp.Or(group["comment"], "Generated from HA group '"+id+"'."),
		}
		if group["restricted"] != "" {
			rule["strict"] = group["restricted"]
		}
		rules = append(rules, rule)
	}
	return rules
}

func (ha *haState) failsBack(sid string) bool {
	if group := ha.resources[sid]["group"]; group != "" {
		return !ha.groups[group].flag("nofailback")
	}
	return ha.wanted(sid).flag("failback")
}

// migrateGroups waits for every host. It is the manager's work, so it also waits for a first resource.
func (s *Server) migrateGroups() {
	if s.release < 9 || s.groupsMigrated() || !s.ha.awake || slices.ContainsFunc(s.hosts, func(h *host) bool { return h.Down }) {
		return
	}
	s.ha.rules = s.ha.allRules()
	for sid, resource := range s.ha.resources {
		if !s.ha.failsBack(sid) {
			resource["failback"] = "0"
		}
		delete(resource, "group")
	}
	clear(s.ha.groups)
}
