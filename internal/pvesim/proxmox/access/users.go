package access

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

var userPassword = param.String.MinLength(8).MaxLength(64)

var userDetails = param.Set{
	"comment": param.String.MaxLength(2048), "email": param.Email.MaxLength(254), "keys": param.String,
	"firstname": param.String.MaxLength(1024), "lastname": param.String.MaxLength(1024),
}

func userRoutes() []api.Route {
	fields := userDetails.With(param.Set{"enable": param.Bool, "expire": param.Int.Min(0), "groups": param.GroupID.List()})
	return []api.Route{
		api.On("GET /access/users", param.Set{"enabled": param.Bool, "full": param.Bool}, nil, listUsers),
		api.On("POST /access/users", fields.With(param.Set{"userid": param.UserID.Required(), "password": userPassword}),
			api.AllOf(inRealm, intoGroups), createUser),
		api.On("GET /access/users/{userid}", nil, overUser("User.Modify", "Sys.Audit"), api.Finding(findUser, readUser)),
		api.On("PUT /access/users/{userid}", fields.With(param.Set{"append": param.Bool.Needs("groups")}), overUser("User.Modify"), updateUser),
		api.On("DELETE /access/users/{userid}", nil, api.AllOf(inRealm, overUser("User.Modify")), deleteUser),
	}
}

func realmOf(user string) string { return user[strings.LastIndex(user, "@")+1:] }

func inRealm(c *api.Call) error {
	return reply.FirstError(param.CheckUserID(c.Text("userid")), c.Require("/access/realm/"+realmOf(c.Text("userid")), "Realm.AllocateUser"))
}

func intoGroups(c *api.Call) error {
	everyone := c.Require("/access/groups", "User.Modify")
	if everyone == nil || !c.Has("groups") {
		return everyone
	}
	for _, group := range c.List("groups") {
		if err := c.Require("/access/groups/"+group, "User.Modify"); err != nil {
			return err
		}
	}
	return nil
}

// overUser demands a privilege over all users, or over a group of the user in question.
func overUser(privileges ...string) api.Permission {
	return func(c *api.Call) error {
		user, err := findUser(c)
		if err != nil || oversees(c, user, privileges...) {
			return err
		}
		return reply.Forbidden()
	}
}

func oversees(c *api.Call, user *acl.User, privileges ...string) bool {
	return c.May("/access/groups", privileges...) || slices.ContainsFunc(user.Groups, func(group string) bool {
		return c.May("/access/groups/"+group, privileges...)
	})
}

func findUser(c *api.Call) (*acl.User, error) {
	if user := c.Access.Users[c.Text("userid")]; user != nil {
		return user, nil
	}
	return nil, reply.Fail("no such user ('%s')", c.Text("userid"))
}

func describeUser(user *acl.User) reply.Object {
	o := reply.Object{"enable": reply.Bit(!user.Disabled), "expire": user.Expire}
	for key, value := range user.Details {
		reply.SetText(o, key, value)
	}
	if o["comment"] != nil { // in user.cfg, a comment brings the field before it into being
		o["email"] = user.Details["email"]
	}
	return o
}

func listUsers(c *api.Call) (any, error) {
	users := []reply.Object{}
	for _, id := range param.SortedKeys(c.Access.Users) {
		user := c.Access.Users[id]
		if (id != c.User && !oversees(c, user, "User.Modify", "Sys.Audit")) || (c.Has("enabled") && c.Flag("enabled") == user.Disabled) {
			continue
		}
		o := describeUser(user)
		o["userid"] = id
		if realm := realmOf(id); realms[realm] != "" {
			o["realm-type"] = realm
		}
		if c.Flag("full") {
			o["groups"], o["tokens"] = strings.Join(user.Groups, ","), nil
			if len(user.Tokens) > 0 {
				o["tokens"] = describeTokens(user)
			}
		}
		users = append(users, o)
	}
	return users, nil
}

func readUser(_ *api.Call, user *acl.User) (any, error) {
	o := describeUser(user)
	o["groups"], o["tokens"] = append([]string{}, user.Groups...), nil
	if len(user.Tokens) > 0 {
		tokens := reply.Object{}
		for name, token := range user.Tokens {
			tokens[name] = describeToken(token)
		}
		o["tokens"] = tokens
	}
	return o, nil
}

func createUser(c *api.Call) (any, error) {
	id, user := c.Text("userid"), acl.NewUser(c.Text("password"))
	if c.Access.Users[id] != nil {
		return nil, reply.Fail("create user failed: user '%s' already exists", id)
	}
	if realms[realmOf(id)] == "" && c.Has("password") {
		return nil, reply.Fail("create user failed: auth domain '%s' does not exist", realmOf(id))
	}
	if err := fillUser(c, user); err != nil {
		return nil, reply.Fail("create user failed: %v", err)
	}
	c.Access.Users[id] = user
	return nil, nil
}

func updateUser(c *api.Call) (any, error) {
	user, err := findUser(c)
	if err == nil {
		err = fillUser(c, user)
	}
	return nil, reply.ActionFailed("update user", err)
}

func fillUser(c *api.Call, user *acl.User) error {
	if groups := c.List("groups"); c.Has("groups") {
		for _, group := range groups {
			if _, ok := c.Access.Groups[group]; !ok {
				return reply.Fail("no such group '%s'", group)
			}
		}
		if c.Flag("append") {
			groups = append(groups, user.Groups...)
		}
		user.Groups = param.SortedSet(groups)
	}
	maps.Copy(user.Details, c.Given(userDetails))
	user.Disabled = c.NumberOr("enable", reply.Bit(!user.Disabled)) == 0
	user.Expire = int64(c.NumberOr("expire", int(user.Expire)))
	return nil
}

func deleteUser(c *api.Call) (any, error) {
	id := c.Text("userid")
	if id == acl.Root {
		return nil, nil // user.cfg always has root
	}
	delete(c.Access.Users, id)
	c.Access.Revoke(func(e acl.Entry) bool {
		user, _ := acl.SplitToken(e.Subject)
		return user == id
	})
	return nil, nil
}

func groupRoutes() []api.Route {
	allocate := api.Needs("/access/groups", "Group.Allocate")
	return []api.Route{
		api.On("GET /access/groups", nil, nil, listGroups),
		api.On("POST /access/groups", param.Set{"groupid": param.GroupID.Required(), "comment": param.String}, allocate, createGroup),
		api.On("GET /access/groups/{groupid}", nil, api.Needs("/access/groups", "Sys.Audit", "Group.Allocate"), readGroup),
		api.On("PUT /access/groups/{groupid}", param.Set{"comment": param.String}, allocate, updateGroup),
		api.On("DELETE /access/groups/{groupid}", nil, allocate, deleteGroup),
	}
}

// members is never nil, since root always exists, and so it encodes as a list.
func members(c *cluster.Cluster, group string) []string {
	return slices.DeleteFunc(param.SortedKeys(c.Access.Users), func(id string) bool { return !slices.Contains(c.Access.Users[id].Groups, group) })
}

func checkGroup(c *cluster.Cluster, id string) error {
	if _, ok := c.Access.Groups[id]; !ok {
		return reply.Fail("group '%s' does not exist", id)
	}
	return nil
}

func listGroups(c *api.Call) (any, error) {
	groups := []reply.Object{}
	for _, id := range param.SortedKeys(c.Access.Groups) {
		if c.May("/access/groups/"+id, "User.Modify", "Sys.Audit", "Group.Allocate") {
			o := reply.Object{"groupid": id, "users": strings.Join(members(c.Job.Cluster, id), ",")}
			reply.SetText(o, "comment", c.Access.Groups[id])
			groups = append(groups, o)
		}
	}
	return groups, nil
}

func createGroup(c *api.Call) (any, error) {
	id := c.Text("groupid")
	if checkGroup(c.Job.Cluster, id) == nil {
		return nil, reply.Fail("create group failed: group '%s' already exists", id)
	}
	c.Access.Groups[id] = c.Text("comment")
	return nil, nil
}

func readGroup(c *api.Call) (any, error) {
	id := c.Text("groupid")
	o := reply.Object{"members": members(c.Job.Cluster, id)}
	reply.SetText(o, "comment", c.Access.Groups[id])
	return o, checkGroup(c.Job.Cluster, id)
}

func updateGroup(c *api.Call) (any, error) {
	id := c.Text("groupid")
	if err := checkGroup(c.Job.Cluster, id); err != nil {
		return nil, reply.Fail("update group failed: %v", err)
	}
	if c.Has("comment") {
		c.Access.Groups[id] = c.Text("comment")
	}
	return nil, nil
}

func deleteGroup(c *api.Call) (any, error) {
	id := c.Text("groupid")
	if err := checkGroup(c.Job.Cluster, id); err != nil {
		return nil, reply.Fail("delete group failed: %v", err)
	}
	delete(c.Access.Groups, id)
	for _, user := range c.Access.Users {
		user.Groups = slices.DeleteFunc(user.Groups, func(group string) bool { return group == id })
	}
	c.Access.Revoke(func(e acl.Entry) bool { return e.Subject == "@"+id })
	return nil, nil
}
