package pvesim

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func roleRoutes() []route {
	modify, privileges := needs("/access", "Sys.Modify"), param.String.List()
	return []route{
		{"GET /access/roles", nil, nil, listRoles},
		{"POST /access/roles", param.Set{"roleid": param.RoleID.Required(), "privs": privileges}, modify, createRole},
		{"GET /access/roles/{roleid}", nil, nil, readRole},
		{"PUT /access/roles/{roleid}", param.Set{"privs": privileges, "append": param.Bool.Needs("privs")}, modify, updateRole},
		{"DELETE /access/roles/{roleid}", nil, modify, deleteRole},
	}
}

func listRoles(c *call) (any, error) {
	var list []object
	for special, roles := range []map[string][]string{c.access.Roles, acl.BuiltinRoles(c.release)} {
		for _, id := range sortedKeys(roles) {
			list = append(list, object{"roleid": id, "privs": strings.Join(roles[id], ","), "special": special})
		}
	}
	return list, nil
}

func (s *Server) findRole(id string) ([]string, error) {
	privileges, ok := s.access.Role(id)
	if !ok {
		return nil, fail("role '%s' does not exist", id)
	}
	return privileges, nil
}

func readRole(c *call) (any, error) {
	privileges, err := c.findRole(c.text("roleid"))
	o := object{}
	for _, privilege := range privileges {
		o[privilege] = 1
	}
	return o, err
}

func (c *call) checkPrivileges() error {
	for _, privilege := range c.list("privs") {
		if !acl.IsPrivilege(c.release, privilege) {
			return badParam("privs", "invalid format - invalid privilege '%s'\n", privilege)
		}
	}
	return nil
}

func createRole(c *call) (any, error) {
	id := c.text("roleid")
	if err := c.checkPrivileges(); err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.ToUpper(id), "PVE") {
		return nil, badParam("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	if _, exists := c.access.Role(id); exists {
		return nil, fail("create role failed: role '%s' already exists", id)
	}
	c.access.Roles[id] = sortedSet(c.list("privs"))
	return nil, nil
}

func (c *call) checkCustomRole(verb, participle string) error {
	id := c.text("roleid")
	if _, builtin := acl.BuiltinRoles(c.release)[id]; builtin {
		return fail("auto-generated role '%s' cannot be %s", id, participle)
	}
	if _, err := c.findRole(id); err != nil {
		return fail("%s role failed: %v", verb, err)
	}
	return nil
}

func updateRole(c *call) (any, error) {
	if err := firstError(c.checkPrivileges(), c.checkCustomRole("update", "modified")); err != nil {
		return nil, err
	}
	id, privileges := c.text("roleid"), c.list("privs")
	if c.flag("append") {
		privileges = append(privileges, c.access.Roles[id]...)
	}
	c.access.Roles[id] = sortedSet(privileges)
	return nil, nil
}

func deleteRole(c *call) (any, error) {
	if err := c.checkCustomRole("delete", "deleted"); err != nil {
		return nil, err
	}
	delete(c.access.Roles, c.text("roleid"))
	c.access.Revoke(func(e acl.Entry) bool { return e.Role == c.text("roleid") })
	return nil, nil
}
