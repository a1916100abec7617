package pvesim

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

var userPassword = param.String.MinLength(8).MaxLength(64)

var userDetails = param.Set{
	"comment": param.String.MaxLength(2048), "email": param.Email.MaxLength(254), "keys": param.String,
	"firstname": param.String.MaxLength(1024), "lastname": param.String.MaxLength(1024),
}

func userRoutes() []route {
	fields := userDetails.With(param.Set{"enable": param.Bool, "expire": param.Int.Min(0), "groups": param.GroupID.List()})
	return []route{
		{"GET /access/users", param.Set{"enabled": param.Bool, "full": param.Bool}, nil, listUsers},
		{"POST /access/users", fields.With(param.Set{"userid": param.UserID.Required(), "password": userPassword}),
			allOf(inRealm, intoGroups), createUser},
		{"GET /access/users/{userid}", nil, overUser("User.Modify", "Sys.Audit"), readUser},
		{"PUT /access/users/{userid}", fields.With(param.Set{"append": param.Bool.Needs("groups")}), overUser("User.Modify"), updateUser},
		{"DELETE /access/users/{userid}", nil, allOf(inRealm, overUser("User.Modify")), deleteUser},
	}
}

func realmOf(user string) string { return user[strings.LastIndex(user, "@")+1:] }

func inRealm(c *call) error {
	return firstError(param.CheckUserID(c.text("userid")), c.require("/access/realm/"+realmOf(c.text("userid")), "Realm.AllocateUser"))
}

func intoGroups(c *call) error {
	everyone := c.require("/access/groups", "User.Modify")
	if everyone == nil || !c.has("groups") {
		return everyone
	}
	for _, group := range c.list("groups") {
		if err := c.require("/access/groups/"+group, "User.Modify"); err != nil {
			return err
		}
	}
	return nil
}

// overUser demands a privilege over all users, or over a group of the user in question.
func overUser(privileges ...string) permission {
	return func(c *call) error {
		user, err := c.findUser()
		if err != nil || c.oversees(user, privileges...) {
			return err
		}
		return forbidden()
	}
}

func (c *call) oversees(user *acl.User, privileges ...string) bool {
	return c.may("/access/groups", privileges...) || slices.ContainsFunc(user.Groups, func(group string) bool {
		return c.may("/access/groups/"+group, privileges...)
	})
}

func (c *call) findUser() (*acl.User, error) {
	if user := c.access.Users[c.text("userid")]; user != nil {
		return user, nil
	}
	return nil, fail("no such user ('%s')", c.text("userid"))
}

func describeUser(user *acl.User) object {
	o := object{"enable": bit(!user.Disabled), "expire": user.Expire}
	for key, value := range user.Details {
		setText(o, key, value)
	}
	if o["comment"] != nil { // in user.cfg, a comment brings the field before it into being
		o["email"] = user.Details["email"]
	}
	return o
}

func listUsers(c *call) (any, error) {
	users := []object{}
	for _, id := range sortedKeys(c.access.Users) {
		user := c.access.Users[id]
		if (id != c.user && !c.oversees(user, "User.Modify", "Sys.Audit")) || (c.has("enabled") && c.flag("enabled") == user.Disabled) {
			continue
		}
		o := describeUser(user)
		o["userid"] = id
		if realm := realmOf(id); realms[realm] != "" {
			o["realm-type"] = realm
		}
		if c.flag("full") {
			o["groups"], o["tokens"] = strings.Join(user.Groups, ","), nil
			if len(user.Tokens) > 0 {
				o["tokens"] = describeTokens(user)
			}
		}
		users = append(users, o)
	}
	return users, nil
}

func readUser(c *call) (any, error) {
	user, err := c.findUser()
	if err != nil {
		return nil, err
	}
	o := describeUser(user)
	o["groups"], o["tokens"] = append([]string{}, user.Groups...), nil
	if len(user.Tokens) > 0 {
		tokens := object{}
		for name, token := range user.Tokens {
			tokens[name] = describeToken(token)
		}
		o["tokens"] = tokens
	}
	return o, nil
}

func createUser(c *call) (any, error) {
	id, user := c.text("userid"), acl.NewUser(c.text("password"))
	if c.access.Users[id] != nil {
		return nil, fail("create user failed: user '%s' already exists", id)
	}
	if err := checkRealm(id); err != nil && c.has("password") {
		return nil, fail("create user failed: %v", err)
	}
	if err := c.fillUser(user); err != nil {
		return nil, fail("create user failed: %v", err)
	}
	c.access.Users[id] = user
	return nil, nil
}

func updateUser(c *call) (any, error) {
	user, err := c.findUser()
	if err == nil {
		err = c.fillUser(user)
	}
	if err != nil {
		return nil, fail("update user failed: %v", err)
	}
	return nil, nil
}

func (c *call) fillUser(user *acl.User) error {
	if groups := c.list("groups"); c.has("groups") {
		for _, group := range groups {
			if _, ok := c.access.Groups[group]; !ok {
				return fail("no such group '%s'", group)
			}
		}
		if c.flag("append") {
			groups = append(groups, user.Groups...)
		}
		user.Groups = sortedSet(groups)
	}
	maps.Copy(user.Details, c.given(userDetails))
	user.Disabled = c.numberOr("enable", bit(!user.Disabled)) == 0
	user.Expire = int64(c.numberOr("expire", int(user.Expire)))
	return nil
}

func deleteUser(c *call) (any, error) {
	id := c.text("userid")
	if id == acl.Root {
		return nil, nil // user.cfg always has root
	}
	delete(c.access.Users, id)
	c.access.Revoke(func(e acl.Entry) bool {
		user, _ := acl.SplitToken(e.Subject)
		return user == id
	})
	return nil, nil
}
