package ha

import (
	"net/url"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

// resourceAPI serves /cluster/ha/resources.
type resourceAPI struct {
	HAManager *Manager
	HA        *State
	VMs       *vm.Registry
}

const resourcePath = basePath + "/resources/{sid}"

var resourceOptions = param.Set{
	"state": param.Enum("started", "stopped", "enabled", "disabled", "ignored"), "group": param.ConfigID, "comment": commentParam,
	"max_restart": param.Int.Min(0), "max_relocate": param.Int.Min(0), "failback": param.Bool.Since(9),
}

func (s *resourceAPI) routes() []api.Route {
	kind := param.Set{"type": param.Enum("ct", "vm")}
	return []api.Route{
		api.On("GET "+basePath+"/resources", kind, mayRead, s.listResources),
		api.On("POST "+basePath+"/resources", resourceOptions.With(kind, param.Set{"sid": param.HAResourceOrVMID.Required()}), mayWrite, s.withSID(s.createResource)),
		api.On("GET "+resourcePath, nil, mayRead, s.withSID(s.readResource)),
		api.On("PUT "+resourcePath, resourceOptions.With(editParams), mayWrite, s.withSID(s.updateResource)),
		api.On("DELETE "+resourcePath, param.Set{"purge": param.Bool.Since(9)}, mayWrite, s.withSID(s.deleteResource)),
	}
}

// withSID completes a bare VMID.
func (s *resourceAPI) withSID(handle func(*api.Call, string) (any, error)) api.Handler {
	return func(c *api.Call) (any, error) {
		sid := c.Text("sid")
		if strings.Contains(sid, ":") {
			return handle(c, sid)
		}
		v := s.VMs.ByID[conf.Atoi(sid)]
		if v == nil {
			return nil, reply.Fail("unable to detect SID from VMID - VM/CT %s does not exist", sid)
		}
		return handle(c, v.SID())
	}
}

func (s *resourceAPI) describe(sid string) reply.Object {
	kind, _, _ := strings.Cut(sid, ":")
	o := s.HA.resources[sid].AddTo(reply.Object{"sid": sid, "type": kind, "digest": conf.Digest(s.HA.resources)}, resourceOptions)
	if s.HA.groupsMigrated() {
		delete(o, "group")
	}
	return o
}

func (s *resourceAPI) listResources(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, sid := range conf.SortedKeys(s.HA.resources) {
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
		s.HAManager.startRounds()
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
	if err = reply.FirstError(conf.CheckUnmodified(c.Text("digest"), conf.Digest(s.HA.resources)), missing, err); err == nil {
		s.HA.resources[sid] = resource
	}
	return nil, wrapFailure("update resources config", err)
}

func (s *resourceAPI) deleteResource(c *api.Call, sid string) (any, error) {
	if s.HA.resources[sid] == nil {
		return nil, reply.Fail("cannot delete service '%s', not HA managed!", sid)
	}
	s.HA.RemoveResource(sid, c.NumberOr("purge", 1) == 1)
	return nil, nil
}

func (s *resourceAPI) moveRoutes() []api.Route {
	node := param.Set{"node": param.Node.Required()}
	return []api.Route{
		api.On("POST "+resourcePath+"/migrate", node, mayWrite, s.withSID(s.moveHandler("migrate"))),
		api.On("POST "+resourcePath+"/relocate", node, mayWrite, s.withSID(s.moveHandler("relocate"))),
	}
}

func (s *resourceAPI) moveHandler(verb string) func(*api.Call, string) (any, error) {
	return func(c *api.Call, sid string) (any, error) {
		node := c.Text("node")
		if err := s.HA.requestMove(verb, sid, node); err != nil || c.Release < 9 {
			return nil, err
		}
		o := reply.Object{"sid": sid, "requested-node": node}
		if companions := s.HA.ComigratedWith(sid); len(companions) > 0 {
			o["comigrated-resources"] = companions
		}
		if blocking := s.HA.DescribeBlockers(sid, node); blocking != nil {
			o["blocking-resources"] = blocking
		}
		return o, nil
	}
}

// AddResource puts a guest under HA from within a task, as "ha-manager add" does.
func (s *Manager) AddResource(j *task.Job, sid, state string) error {
	_, err := s.resourceAPI().createResource(&api.Call{Job: j, Params: url.Values{"state": {state}}}, sid)
	return err
}

func (s *Manager) resourceAPI() *resourceAPI {
	return &resourceAPI{HAManager: s, HA: s.HA, VMs: s.VMs}
}
