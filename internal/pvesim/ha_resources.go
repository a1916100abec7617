package pvesim

import (
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

const haResourcePath = haPath + "/resources/{sid}"

var haResourceOptions = param.Set{
	"state": param.Enum("started", "stopped", "enabled", "disabled", "ignored"), "group": param.ConfigID, "comment": haComment,
	"max_restart": param.Int.Min(0), "max_relocate": param.Int.Min(0), "failback": param.Bool.Since(9),
}

func haResourceRoutes() []route {
	kind := param.Set{"type": param.Enum("ct", "vm")}
	return []route{
		{"GET " + haPath + "/resources", kind, haRead, listHAResources},
		{"POST " + haPath + "/resources", haResourceOptions.With(kind, param.Set{"sid": param.HAResourceOrVMID.Required()}), haWrite, withSID(createHAResource)},
		{"GET " + haResourcePath, nil, haRead, withSID(readHAResource)},
		{"PUT " + haResourcePath, haResourceOptions.With(haEdit), haWrite, withSID(updateHAResource)},
		{"DELETE " + haResourcePath, param.Set{"purge": param.Bool.Since(9)}, haWrite, withSID(deleteHAResource)},
	}
}

func vmSID(id int) string { return "vm:" + strconv.Itoa(id) }

func (v *vm) sid() string {
	if v.container {
		return "ct:" + strconv.Itoa(v.id)
	}
	return vmSID(v.id)
}

func (s *Server) guestOf(sid string) *vm {
	_, id, _ := strings.Cut(sid, ":")
	return s.vms[atoi(id)]
}

// withSID completes a bare VMID.
func withSID(handle func(*call, string) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		sid := c.text("sid")
		if strings.Contains(sid, ":") {
			return handle(c, sid)
		}
		v := c.vms[atoi(sid)]
		if v == nil {
			return nil, fail("unable to detect SID from VMID - VM/CT %s does not exist", sid)
		}
		return handle(c, v.sid())
	}
}

func (s *Server) haResource(sid string) object {
	kind, _, _ := strings.Cut(sid, ":")
	o := s.ha.resources[sid].addTo(object{"sid": sid, "type": kind, "digest": digest(s.ha.resources)}, haResourceOptions)
	if s.groupsMigrated() {
		delete(o, "group")
	}
	return o
}

func listHAResources(c *call) (any, error) {
	list := []object{}
	for _, sid := range sortedKeys(c.ha.resources) {
		o := c.haResource(sid)
		if group, ok := o["group"].(string); ok && c.ha.groups[group] == nil {
			o["errors"] = object{"group": "group '" + group + "' does not exist"}
		}
		if !c.has("type") || o["type"] == c.text("type") {
			list = append(list, o)
		}
	}
	return list, nil
}

func readHAResource(c *call, sid string) (any, error) {
	if c.ha.resources[sid] == nil {
		return nil, fail("no such resource '%s'", sid)
	}
	return c.haResource(sid), nil
}

const errGroupParameter = failure("invalid parameter 'group': ha groups have been migrated to rules")

var haGuestID = regexp.MustCompile(`^[1-9][0-9]+$`)

// createHAResource does not look whether the group exists; only an update does.
func createHAResource(c *call, sid string) (any, error) {
	kind, id, _ := strings.Cut(sid, ":")
	switch v := c.guestOf(sid); {
	case c.has("type") && c.text("type") != kind:
		return nil, fail("types does not match")
	case c.has("group") && c.groupsMigrated():
		return nil, errGroupParameter
	case kind != "vm" && kind != "ct":
		return nil, fail("unknown section type '%s'", kind)
	case !haGuestID.MatchString(id):
		return nil, fail("invalid VMID")
	case v == nil:
		return nil, fail("resource '%s' does not exist in cluster", sid)
	case v.sid() != sid && c.release >= 9:
		return nil, fail("resource '%s' - guest with ID %s is not a %s", sid, id, strings.ToUpper(kind))
	case c.ha.resources[sid] != nil:
		return nil, fail("create resource failed: resource ID '%s' already defined", sid)
	}
	resource, err := c.edited(nil, haResourceOptions)
	if err == nil {
		c.ha.resources[sid] = resource
		c.wakeHA()
	}
	return nil, err
}

// checkUsable refuses everything but "disabled" for a resource that the manager has given up on.
func (ha *haState) checkUsable(sid, requested string) error {
	if service := ha.services[sid]; ha.manages(sid) && service != nil && service.state == "error" && requested != "disabled" {
		return fail("service '%s' in error state, must be disabled and fixed first", sid)
	}
	return nil
}

func updateHAResource(c *call, sid string) (any, error) {
	if c.has("group") && c.groupsMigrated() {
		return nil, errGroupParameter
	}
	if c.has("group") && c.ha.groups[c.text("group")] == nil {
		return nil, fail("HA group '%s' does not exist", c.text("group"))
	}
	if err := c.ha.checkUsable(sid, c.text("state")); err != nil {
		return nil, err
	}
	_, missing := readHAResource(c, sid)
	resource, err := c.edited(c.ha.resources[sid], haResourceOptions)
	if err = firstError(checkUnmodified(c.text("digest"), digest(c.ha.resources)), missing, err); err == nil {
		c.ha.resources[sid] = resource
	}
	return nil, failedTo("update resources config", err)
}

func deleteHAResource(c *call, sid string) (any, error) {
	if c.ha.resources[sid] == nil {
		return nil, fail("cannot delete service '%s', not HA managed!", sid)
	}
	c.ha.forget(sid, c.numberOr("purge", 1) == 1)
	return nil, nil
}
