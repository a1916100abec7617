package ha

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ha/hasim"
)

type resourceAPI struct{ *Manager }

const resourcePath = basePath + "/resources/{sid}"

var resourceOptions = param.Set{
	"state": param.Enum("started", "stopped", "enabled", "disabled", "ignored"), "group": param.ConfigID, "comment": commentParam,
	"max_restart": param.Int.Min(0), "max_relocate": param.Int.Min(0), "failback": param.Bool.Since(9),
}

func (s *resourceAPI) routes() []api.Route {
	kind, node := param.Set{"type": param.Enum("ct", "vm")}, param.Set{"node": param.Node.Required()}
	return []api.Route{
		api.On("GET "+basePath+"/resources", kind, mayRead, s.listResources),
		api.On("POST "+basePath+"/resources", resourceOptions.With(kind, param.Set{"sid": param.HAResourceOrVMID.Required()}),
			mayWrite, api.Finding(s.sidParam, s.createResource)),
		api.On("GET "+resourcePath, nil, mayRead, api.Finding(s.sidParam, s.readResource)),
		api.On("PUT "+resourcePath, resourceOptions.With(editParams), mayWrite, api.Finding(s.sidParam, s.updateResource)),
		api.On("DELETE "+resourcePath, param.Set{"purge": param.Bool.Since(9)}, mayWrite, api.Finding(s.sidParam, s.deleteResource)),
		api.On("POST "+resourcePath+"/migrate", node, mayWrite, api.Finding(s.sidParam, s.moveHandler("migrate"))),
		api.On("POST "+resourcePath+"/relocate", node, mayWrite, api.Finding(s.sidParam, s.moveHandler("relocate"))),
	}
}

// sidParam completes a bare VMID.
func (s *resourceAPI) sidParam(c *api.Call) (string, error) {
	sid := c.Text("sid")
	if strings.Contains(sid, ":") {
		return sid, nil
	}
	if v := s.VMs.ByID[param.Atoi(sid)]; v != nil {
		return v.SID(), nil
	}
	return "", reply.Fail("unable to detect SID from VMID - VM/CT %s does not exist", sid)
}

func (s *resourceAPI) describe(sid string) reply.Object {
	kind, _, _ := strings.Cut(sid, ":")
	o := s.HA.resources[sid].AddTo(reply.Object{"sid": sid, "type": kind, "digest": param.Digest(s.HA.resources)}, resourceOptions)
	if s.HA.groupsMigrated() {
		delete(o, "group")
	}
	return o
}

func (s *resourceAPI) listResources(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, sid := range param.SortedKeys(s.HA.resources) {
		o := s.describe(sid)
		if group, ok := o["group"].(string); ok && s.HA.groups[group] == nil {
			o["errors"] = reply.Object{"group": "group '" + group + "' does not exist"}
		}
		if !c.Has("type") || o["type"] == c.Text("type") {
			list = append(list, o)
		}
	}
	return list, nil
}

func (s *resourceAPI) readResource(_ *api.Call, sid string) (any, error) {
	if s.HA.resources[sid] == nil {
		return nil, reply.Fail("no such resource '%s'", sid)
	}
	return s.describe(sid), nil
}

const errGroupParameter = reply.Failure("invalid parameter 'group': ha groups have been migrated to rules")

var guestID = regexp.MustCompile(`^[1-9][0-9]+$`)

// createResource does not look whether the group exists; only an update does.
func (s *resourceAPI) createResource(c *api.Call, sid string) (any, error) {
	kind, id, _ := strings.Cut(sid, ":")
	switch v := s.VMs.BySID(sid); {
	case c.Has("type") && c.Text("type") != kind:
		return nil, reply.Fail("types does not match")
	case c.Has("group") && s.HA.groupsMigrated():
		return nil, errGroupParameter
	case kind != "vm" && kind != "ct":
		return nil, reply.Fail("unknown section type '%s'", kind)
	case !guestID.MatchString(id):
		return nil, reply.Fail("invalid VMID")
	case v == nil:
		return nil, reply.Fail("resource '%s' does not exist in cluster", sid)
	case v.SID() != sid && c.Release >= 9:
		return nil, reply.Fail("resource '%s' - guest with ID %s is not a %s", sid, id, strings.ToUpper(kind))
	case s.HA.resources[sid] != nil:
		return nil, reply.Fail("create resource failed: resource ID '%s' already defined", sid)
	}
	resource, err := c.EditSection(nil, resourceOptions)
	if err == nil {
		s.HA.resources[sid] = resource
		s.startRounds()
	}
	return nil, err
}

// checkUsable refuses everything but "disabled" for a resource that the manager has given up on.
func (s *State) checkUsable(sid, requested string) error {
	if service := s.services[sid]; s.Manages(sid) && service != nil && service.state == "error" && requested != "disabled" {
		return reply.Fail("service '%s' in error state, must be disabled and fixed first", sid)
	}
	return nil
}

func (s *resourceAPI) updateResource(c *api.Call, sid string) (any, error) {
	if c.Has("group") && s.HA.groupsMigrated() {
		return nil, errGroupParameter
	}
	if c.Has("group") && s.HA.groups[c.Text("group")] == nil {
		return nil, reply.Fail("HA group '%s' does not exist", c.Text("group"))
	}
	if err := s.HA.checkUsable(sid, c.Text("state")); err != nil {
		return nil, err
	}
	_, missing := s.readResource(c, sid)
	resource, err := c.EditSection(s.HA.resources[sid], resourceOptions)
	if err = reply.FirstError(param.CheckUnmodified(c.Text("digest"), param.Digest(s.HA.resources)), missing, err); err == nil {
		s.HA.resources[sid] = resource
	}
	return nil, reply.ActionFailed("update resources config", err)
}

func (s *resourceAPI) deleteResource(c *api.Call, sid string) (any, error) {
	if s.HA.resources[sid] == nil {
		return nil, reply.Fail("cannot delete service '%s', not HA managed!", sid)
	}
	s.HA.RemoveResource(sid, c.NumberOr("purge", 1) == 1)
	return nil, nil
}

func (s *resourceAPI) moveHandler(verb string) func(*api.Call, string) (any, error) {
	return func(c *api.Call, sid string) (any, error) {
		node := c.Text("node")
		if err := s.HA.requestMove(verb, sid, node); err != nil || c.Release < 9 {
			return nil, err
		}
		o := reply.Object{"sid": sid, "requested-node": node}
		reply.SetList(o, "comigrated-resources", s.HA.ComigratedWith(sid))
		reply.SetList(o, "blocking-resources", s.HA.DescribeBlockers(sid, node))
		return o, nil
	}
}

// AddResource puts a guest under HA from within a task, as "ha-manager add" does.
func (s *Manager) AddResource(j *task.Job, sid, state string) error {
	_, err := (&resourceAPI{s}).createResource(&api.Call{Job: j, Params: url.Values{"state": {state}}}, sid)
	return err
}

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
	return s.groups[id].AddTo(reply.Object{"group": id, "type": "group", "digest": param.Digest(s.groups)}, groupOptions)
}

func (s *groupAPI) listGroups(*api.Call, string) (any, error) {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(s.HA.groups) {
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
		nodes := param.SortedSet(param.Split(group["nodes"]))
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
	if err = reply.FirstError(param.CheckUnmodified(c.Text("digest"), param.Digest(s.HA.groups)), err); err == nil {
		err = s.saveGroup(c, id)
	}
	return nil, reply.ActionFailed("update ha group", err)
}

func (s *State) members(group string) []string {
	return slices.DeleteFunc(param.SortedKeys(s.resources), func(sid string) bool { return s.resources[sid]["group"] != group })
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
func (s *State) allRules() []param.Section {
	rules := slices.Clone(s.rules)
	for _, id := range param.SortedKeys(s.groups) {
		group, members := s.groups[id], s.members(id)
		if len(members) == 0 {
			continue
		}
		rule := param.Section{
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
