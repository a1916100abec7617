// Package access serves /access: users, groups, roles, tokens, grants and logins.
package access

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/world"
)

// Seed adds the users, roles, grants and pools of a world.
func Seed(c *cluster.Cluster, w world.World) {
	for _, u := range append([]world.User{{ID: acl.Root}}, w.Users...) {
		user := acl.NewUser(u.Password)
		for _, t := range u.Tokens {
			user.Tokens[t.Name] = &acl.Token{Secret: cmp.Or(t.Secret, uuid.NewString()), Separated: t.PrivilegeSeparation}
		}
		c.Access.Users[u.ID] = user
	}
	root := c.Access.Users[acl.Root]
	root.Password = cmp.Or(root.Password, rand.Text())
	if root.Tokens[world.AdminToken] == nil {
		root.Tokens[world.AdminToken] = &acl.Token{Secret: uuid.NewString()}
	}
	for name, privileges := range w.Roles {
		c.Access.Roles[name] = conf.SortedSet(privileges)
	}
	for _, e := range w.ACL {
		c.Access.Entries[acl.Entry{Path: acl.CleanPath(e.Path), Subject: e.Subject, Role: e.Role}] = !e.NoPropagate
	}
	for _, p := range w.Pools {
		pool := acl.NewPool(p.Comment)
		for _, id := range p.VMs {
			pool.VMs[id] = true
		}
		for _, id := range p.Storages {
			pool.Storages[id] = true
		}
		c.Access.Pools[p.ID] = pool
	}
}

// Routes lists the operations.
func Routes(t *Tickets) []api.Route {
	return slices.Concat(t.ticketRoutes(), userRoutes(), tokenRoutes(), groupRoutes(), roleRoutes(), aclRoutes(), realmRoutes())
}
