package access

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func aclRoutes() []api.Route {
	mayGrant := func(c *api.Call) error {
		path := acl.CleanPath(c.Text("path"))
		return c.Require(c.Text("path"), acl.GrantPrivileges(path)...)
	}
	return []api.Route{
		api.On("GET /access/acl", nil, nil, listACL),
		api.On("PUT /access/acl", param.Set{
			"path": param.String.Required(), "roles": param.RoleID.List().Required(), "propagate": param.Bool, "delete": param.Bool,
			"users": param.String.Format(param.CheckUserID).List(), "groups": param.GroupID.List(), "tokens": param.TokenID.List(),
		}, mayGrant, updateACL),
		api.On("GET /access/permissions", param.Set{"path": param.String, "userid": param.String}, nil, readPermissions),
	}
}

func listACL(c *api.Call) (any, error) {
	auditor := c.May("/access", "Sys.Audit")
	list := []reply.Object{}
	for _, e := range slices.SortedFunc(maps.Keys(c.Access.Entries), func(a, b acl.Entry) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Role, b.Role))
	}) {
		if !auditor && !c.May(e.Path, acl.GrantPrivileges(e.Path)...) {
			continue
		}
		kind := "user"
		id, isGroup := strings.CutPrefix(e.Subject, "@")
		if _, token := acl.SplitToken(id); isGroup {
			kind = "group"
		} else if token != "" {
			kind = "token"
		}
		list = append(list, reply.Object{"path": e.Path, "roleid": e.Role, "type": kind, "ugid": id, "propagate": reply.Bit(c.Access.Entries[e])})
	}
	return list, nil
}

var aclPath = regexp.MustCompile(strings.ReplaceAll(`^/(|access(/(groups|realm)(/N)?)?|nodes(/N)?|pool(/N){0,3}|storage(/N)?|`+
	`vms(/[1-9][0-9]{2,})?|mapping(/N){0,2}|sdn(/(controllers|dns|ipams|fabrics)(/N)?|/zones(/N(/N(/[1-9][0-9]{0,3})?)?)?)?)$`,
	"N", `[[:alnum:].\-_]+`))

func updateACL(c *api.Call) (any, error) {
	if c.Text("users")+c.Text("groups")+c.Text("tokens") == "" {
		const problem = "either 'users', 'groups' or 'tokens' is required."
		return nil, reply.BadParams(map[string]string{"users": problem, "groups": problem, "tokens": problem})
	}
	path := acl.CleanPath(c.Text("path"))
	if path == "" || (!c.Flag("delete") && !aclPath.MatchString(path)) {
		return nil, reply.BadParam("path", "invalid ACL path '%s'", c.Text("path"))
	}
	subjects, err := aclSubjects(c)
	for _, role := range c.List("roles") {
		err = reply.FirstError(checkGrant(c, path, role), err)
	}
	if err != nil {
		return nil, reply.Fail("ACL update failed: %v", err)
	}
	for _, role := range c.List("roles") {
		for _, subject := range subjects {
			if entry := (acl.Entry{Path: path, Subject: subject, Role: role}); c.Flag("delete") {
				delete(c.Access.Entries, entry)
			} else {
				c.Access.Entries[entry] = c.NumberOr("propagate", 1) == 1
			}
		}
	}
	return nil, nil
}

// checkGrant holds those without Permissions.Modify to a subset of their own privileges.
func checkGrant(c *api.Call, path, role string) error {
	privileges, err := findRole(c.Job.Cluster, role)
	if err != nil || c.May(path, "Permissions.Modify") {
		return err
	}
	verb := "add"
	if c.Flag("delete") {
		verb = "remove"
	}
	if len(privileges) == 0 {
		return reply.BadParam("role", "Cannot %s role '%s' - requires 'Permissions.Modify'", verb, role)
	}
	held := c.Access.Privileges(c.User, path)
	for _, privilege := range privileges {
		if propagates, ok := held[privilege]; !ok {
			return reply.BadParam("role", "Cannot %s role '%s' - requires 'Permissions.Modify' or superset of privileges.", verb, role)
		} else if !propagates && c.NumberOr("propagate", 1) == 1 && !c.Flag("delete") {
			return reply.BadParam("role", "Cannot %s role '%s' with propagation - requires 'Permissions.Modify' or propagated superset of privileges.", verb, role)
		}
	}
	return nil
}

func aclSubjects(c *api.Call) ([]string, error) {
	subjects := append(c.List("users"), c.List("tokens")...)
	for _, group := range c.List("groups") {
		if err := checkGroup(c.Job.Cluster, group); err != nil {
			return nil, err
		}
		subjects = append(subjects, "@"+group)
	}
	for _, user := range c.List("users") {
		if c.Access.Users[user] == nil {
			return nil, reply.Fail("user '%s' does not exist", user)
		}
	}
	for _, token := range c.List("tokens") {
		if _, err := findToken(c.Job.Cluster, token); err != nil {
			return nil, err
		}
	}
	return subjects, nil
}

func readPermissions(c *api.Call) (any, error) {
	subject := cmp.Or(c.Text("userid"), c.User)
	if owner, _ := acl.SplitToken(subject); subject != c.User && owner != c.User {
		if err := c.Require("/access", "Sys.Audit"); err != nil {
			return nil, err
		}
	}
	paths := []string{c.Text("path")}
	if !c.Has("path") {
		paths = notablePaths(c.Job.Cluster)
	}
	all := reply.Object{}
	for _, path := range paths {
		held := reply.Object{}
		for privilege, propagates := range c.Access.Privileges(subject, path) {
			held[privilege] = reply.Bit(propagates)
		}
		if len(held) > 0 || c.Has("path") {
			all[path] = held
		}
	}
	return all, nil
}

func notablePaths(c *cluster.Cluster) []string {
	paths := []string{"/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"}
	for e := range c.Access.Entries {
		for path := e.Path; path != ""; path = path[:strings.LastIndex(path, "/")] {
			paths = append(paths, path)
		}
	}
	for _, pool := range c.Access.Pools {
		for id := range pool.VMs {
			paths = append(paths, acl.VMPath(id))
		}
		for id := range pool.Storages {
			paths = append(paths, "/storage/"+id)
		}
	}
	return paths
}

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
		for _, id := range param.SortedKeys(roles) {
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
	c.Access.Roles[id] = param.SortedSet(c.List("privs"))
	return nil, nil
}

func checkCustomRole(c *api.Call, verb, participle string) error {
	id := c.Text("roleid")
	if _, builtin := acl.BuiltinRoles(c.Release)[id]; builtin {
		return reply.Fail("auto-generated role '%s' cannot be %s", id, participle)
	}
	_, err := findRole(c.Job.Cluster, id)
	return reply.ActionFailed(verb+" role", err)
}

func updateRole(c *api.Call) (any, error) {
	if err := reply.FirstError(checkPrivileges(c), checkCustomRole(c, "update", "modified")); err != nil {
		return nil, err
	}
	id, privileges := c.Text("roleid"), c.List("privs")
	if c.Flag("append") {
		privileges = append(privileges, c.Access.Roles[id]...)
	}
	c.Access.Roles[id] = param.SortedSet(privileges)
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
