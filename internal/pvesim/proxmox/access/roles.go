package access

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func roleRoutes() []api.Route {
	modify, privileges := api.Needs("/access", "Sys.Modify"), param.String.List()
	return []api.Route{
		api.On("GET /access/roles", nil, nil, listRoles),
		api.On("POST /access/roles", param.Set{"roleid": param.RoleID.Required(), "privs": privileges}, modify, createRole),
		api.On("GET /access/roles/{roleid}", nil, nil, readRole),
		api.On("PUT /access/roles/{roleid}", param.Set{"privs": privileges, "append": param.Bool.Needs("privs")}, modify, updateRole),
		api.On("DELETE /access/roles/{roleid}", nil, modify, deleteRole),
	}
}

func listRoles(c *api.Call) (any, error) {
	var list []reply.Object
	for special, roles := range []map[string][]string{c.Access.Roles, acl.BuiltinRoles(c.Release)} {
		for _, id := range conf.SortedKeys(roles) {
			list = append(list, reply.Object{"roleid": id, "privs": strings.Join(roles[id], ","), "special": special})
		}
	}
	return list, nil
}

func findRole(c *cluster.Cluster, id string) ([]string, error) {
	privileges, ok := c.Access.Role(id)
	if !ok {
		return nil, reply.Fail("role '%s' does not exist", id)
	}
	return privileges, nil
}

func readRole(c *api.Call) (any, error) {
	privileges, err := findRole(c.Job.Cluster, c.Text("roleid"))
	o := reply.Object{}
	for _, privilege := range privileges {
		o[privilege] = 1
	}
	return o, err
}

func checkPrivileges(c *api.Call) error {
	for _, privilege := range c.List("privs") {
		if !acl.IsPrivilege(c.Release, privilege) {
			return reply.BadParam("privs", "invalid format - invalid privilege '%s'\n", privilege)
		}
	}
	return nil
}

func createRole(c *api.Call) (any, error) {
	id := c.Text("roleid")
	if err := checkPrivileges(c); err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.ToUpper(id), "PVE") {
		return nil, reply.BadParam("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	if _, exists := c.Access.Role(id); exists {
		return nil, reply.Fail("create role failed: role '%s' already exists", id)
	}
	c.Access.Roles[id] = conf.SortedSet(c.List("privs"))
	return nil, nil
}

func checkCustomRole(c *api.Call, verb, participle string) error {
	id := c.Text("roleid")
	if _, builtin := acl.BuiltinRoles(c.Release)[id]; builtin {
		return reply.Fail("auto-generated role '%s' cannot be %s", id, participle)
	}
	if _, err := findRole(c.Job.Cluster, id); err != nil {
		return reply.Fail("%s role failed: %v", verb, err)
	}
	return nil
}

func updateRole(c *api.Call) (any, error) {
	if err := reply.FirstError(checkPrivileges(c), checkCustomRole(c, "update", "modified")); err != nil {
		return nil, err
	}
	id, privileges := c.Text("roleid"), c.List("privs")
	if c.Flag("append") {
		privileges = append(privileges, c.Access.Roles[id]...)
	}
	c.Access.Roles[id] = conf.SortedSet(privileges)
	return nil, nil
}

func deleteRole(c *api.Call) (any, error) {
	if err := checkCustomRole(c, "delete", "deleted"); err != nil {
		return nil, err
	}
	delete(c.Access.Roles, c.Text("roleid"))
	c.Access.Revoke(func(e acl.Entry) bool { return e.Role == c.Text("roleid") })
	return nil, nil
}
