package ha

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/ha/hasim"
)

// groupAPI serves /cluster/ha/groups.
type groupAPI struct{ HA *State }

var groupOptions = param.Set{"nodes": param.HANodes, "restricted": param.Bool, "nofailback": param.Bool, "comment": commentParam}

func (s *groupAPI) routes() []api.Route {
	const all, one = basePath + "/groups", basePath + "/groups/{group}"
	create := param.Set{"group": param.ConfigID.Required(), "nodes": param.HANodes.Required(), "type": param.Enum("group")}
	return []api.Route{
		api.On("GET "+all, nil, mayRead, s.unlessMigrated("index groups", s.listGroups)),
		api.On("POST "+all, groupOptions.With(create), mayWrite, s.unlessMigrated("create group", s.createGroup)),
		api.On("GET "+one, nil, mayRead, s.unlessMigrated("read group", s.readGroup)),
		api.On("PUT "+one, groupOptions.With(editParams), mayWrite, s.unlessMigrated("update group", s.updateGroup)),
		api.On("DELETE "+one, nil, mayWrite, s.unlessMigrated("delete group", s.deleteGroup)),
	}
}

func (s *groupAPI) unlessMigrated(action string, handle func(*api.Call, string) (any, error)) api.Handler {
	return func(c *api.Call) (any, error) {
		if s.HA.groupsMigrated() {
			return nil, reply.Fail("cannot %s: ha groups have been migrated to rules", action)
		}
		return handle(c, c.Text("group"))
	}
}

func (s *State) group(id string) reply.Object {
	return s.groups[id].AddTo(reply.Object{"group": id, "type": "group", "digest": conf.Digest(s.groups)}, groupOptions)
}

func (s *groupAPI) listGroups(_ *api.Call, _ string) (any, error) {
	list := []reply.Object{}
	for _, id := range conf.SortedKeys(s.HA.groups) {
		list = append(list, s.HA.group(id))
	}
	return list, nil
}

func (s *groupAPI) readGroup(_ *api.Call, id string) (any, error) {
	if s.HA.groups[id] == nil {
		return nil, reply.Fail("no such ha group '%s'", id)
	}
	return s.HA.group(id), nil
}

// saveGroup takes nodes that do not exist. Proxmox returns them in any order; here it is descending,
// so that a client that relies on the order it sent is found out.
func (s *groupAPI) saveGroup(c *api.Call, id string) error {
	group, err := c.EditSection(s.HA.groups[id], groupOptions, "nodes")
	if err == nil {
		nodes := conf.SortedSet(param.Split(group["nodes"]))
		slices.Reverse(nodes)
		group["nodes"], s.HA.groups[id] = strings.Join(nodes, ","), group
	}
	return err
}

func (s *groupAPI) createGroup(c *api.Call, id string) (any, error) {
	if s.HA.groups[id] != nil {
		return nil, reply.Fail("create ha group failed: ha group ID '%s' already defined", id)
	}
	return nil, s.saveGroup(c, id)
}

func (s *groupAPI) updateGroup(c *api.Call, id string) (any, error) {
	_, err := s.readGroup(c, id)
	if err = reply.FirstError(conf.CheckUnmodified(c.Text("digest"), conf.Digest(s.HA.groups)), err); err == nil {
		err = s.saveGroup(c, id)
	}
	return nil, wrapFailure("update ha group", err)
}

func (s *State) members(group string) []string {
	return slices.DeleteFunc(conf.SortedKeys(s.resources), func(sid string) bool { return s.resources[sid]["group"] != group })
}

func (s *groupAPI) deleteGroup(_ *api.Call, id string) (any, error) {
	if members := s.HA.members(id); len(members) > 0 {
		return nil, reply.Fail("delete ha group failed: ha group is used by service '%s'", members[0])
	}
	delete(s.HA.groups, id)
	return nil, nil
}

// allRules adds the rule that stands for each group with members, as it is listed and enforced even
// before the migration.
func (s *State) allRules() []conf.Section {
	rules := slices.Clone(s.rules)
	for _, id := range conf.SortedKeys(s.groups) {
		group, members := s.groups[id], s.members(id)
		if len(members) == 0 {
			continue
		}
		rule := conf.Section{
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

func (s *State) failsBack(sid string) bool {
	if group := s.resources[sid]["group"]; group != "" {
		return !s.groups[group].Flag("nofailback")
	}
	return s.withDefaults(sid).Flag("failback")
}
