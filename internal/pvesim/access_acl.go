package pvesim

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func aclRoutes() []route {
	mayGrant := func(c *call) error {
		path := acl.CleanPath(c.text("path"))
		return c.require(c.text("path"), grantPrivileges(path)...)
	}
	return []route{
		{"GET /access/acl", nil, nil, listACL},
		{"PUT /access/acl", param.Set{
			"path": param.String.Required(), "roles": param.RoleID.List().Required(), "propagate": param.Bool, "delete": param.Bool,
			"users": param.String.Format(param.CheckUserID).List(), "groups": param.GroupID.List(), "tokens": param.TokenID.List(),
		}, mayGrant, updateACL},
		{"GET /access/permissions", param.Set{"path": param.String, "userid": param.String}, nil, readPermissions},
	}
}

func listACL(c *call) (any, error) {
	auditor := c.may("/access", "Sys.Audit")
	list := []object{}
	for _, e := range slices.SortedFunc(maps.Keys(c.access.Entries), func(a, b acl.Entry) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Role, b.Role))
	}) {
		if !auditor && !c.may(e.Path, grantPrivileges(e.Path)...) {
			continue
		}
		kind := "user"
		id, isGroup := strings.CutPrefix(e.Subject, "@")
		if _, token := acl.SplitToken(id); isGroup {
			kind = "group"
		} else if token != "" {
			kind = "token"
		}
		list = append(list, object{"path": e.Path, "roleid": e.Role, "type": kind, "ugid": id, "propagate": bit(c.access.Entries[e])})
	}
	return list, nil
}

var aclPath = regexp.MustCompile(strings.ReplaceAll(`^/(|access(/(groups|realm)(/N)?)?|nodes(/N)?|pool(/N){0,3}|storage(/N)?|`+
	`vms(/[1-9][0-9]{2,})?|mapping(/N){0,2}|sdn(/(controllers|dns|ipams|fabrics)(/N)?|/zones(/N(/N(/[1-9][0-9]{0,3})?)?)?)?)$`,
	"N", `[[:alnum:].\-_]+`))

func updateACL(c *call) (any, error) {
	if c.text("users")+c.text("groups")+c.text("tokens") == "" {
		const problem = "either 'users', 'groups' or 'tokens' is required."
		return nil, badParams(map[string]string{"users": problem, "groups": problem, "tokens": problem})
	}
	path := acl.CleanPath(c.text("path"))
	if path == "" || (!c.flag("delete") && !aclPath.MatchString(path)) {
		return nil, badParam("path", "invalid ACL path '%s'", c.text("path"))
	}
	subjects, err := c.aclSubjects()
	for _, role := range c.list("roles") {
		err = firstError(c.checkGrant(path, role), err)
	}
	if err != nil {
		return nil, fail("ACL update failed: %v", err)
	}
	for _, role := range c.list("roles") {
		for _, subject := range subjects {
			if entry := (acl.Entry{Path: path, Subject: subject, Role: role}); c.flag("delete") {
				delete(c.access.Entries, entry)
			} else {
				c.access.Entries[entry] = c.numberOr("propagate", 1) == 1
			}
		}
	}
	return nil, nil
}

// checkGrant holds those without Permissions.Modify to a subset of their own privileges.
func (c *call) checkGrant(path, role string) error {
	privileges, err := c.findRole(role)
	if err != nil || c.may(path, "Permissions.Modify") {
		return err
	}
	verb := "add"
	if c.flag("delete") {
		verb = "remove"
	}
	if len(privileges) == 0 {
		return badParam("role", "Cannot %s role '%s' - requires 'Permissions.Modify'", verb, role)
	}
	held := c.access.Privileges(c.user, path)
	for _, privilege := range privileges {
		if propagates, ok := held[privilege]; !ok {
			return badParam("role", "Cannot %s role '%s' - requires 'Permissions.Modify' or superset of privileges.", verb, role)
		} else if !propagates && c.numberOr("propagate", 1) == 1 && !c.flag("delete") {
			return badParam("role", "Cannot %s role '%s' with propagation - requires 'Permissions.Modify' or propagated superset of privileges.", verb, role)
		}
	}
	return nil
}

func (c *call) aclSubjects() ([]string, error) {
	subjects := append(c.list("users"), c.list("tokens")...)
	for _, group := range c.list("groups") {
		if err := c.checkGroup(group); err != nil {
			return nil, err
		}
		subjects = append(subjects, "@"+group)
	}
	for _, user := range c.list("users") {
		if c.access.Users[user] == nil {
			return nil, fail("user '%s' does not exist", user)
		}
	}
	for _, token := range c.list("tokens") {
		if _, err := c.findToken(token); err != nil {
			return nil, err
		}
	}
	return subjects, nil
}

func readPermissions(c *call) (any, error) {
	subject := cmp.Or(c.text("userid"), c.user)
	if owner, _ := acl.SplitToken(subject); subject != c.user && owner != c.user {
		if err := c.require("/access", "Sys.Audit"); err != nil {
			return nil, err
		}
	}
	paths := []string{c.text("path")}
	if !c.has("path") {
		paths = c.notablePaths()
	}
	all := object{}
	for _, path := range paths {
		held := object{}
		for privilege, propagates := range c.access.Privileges(subject, path) {
			held[privilege] = bit(propagates)
		}
		if len(held) > 0 || c.has("path") {
			all[path] = held
		}
	}
	return all, nil
}

func (s *Server) notablePaths() []string {
	paths := []string{"/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"}
	for e := range s.access.Entries {
		for path := e.Path; path != ""; path = path[:strings.LastIndex(path, "/")] {
			paths = append(paths, path)
		}
	}
	for _, pool := range s.access.Pools {
		for id := range pool.VMs {
			paths = append(paths, vmACLPath(id))
		}
		for id := range pool.Storages {
			paths = append(paths, "/storage/"+id)
		}
	}
	return paths
}
