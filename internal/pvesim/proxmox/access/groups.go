package access

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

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

func members(c *cluster.Cluster, group string) []string {
	members := []string{}
	for _, id := range conf.SortedKeys(c.Access.Users) {
		if slices.Contains(c.Access.Users[id].Groups, group) {
			members = append(members, id)
		}
	}
	return members
}

func checkGroup(c *cluster.Cluster, id string) error {
	if _, ok := c.Access.Groups[id]; !ok {
		return reply.Fail("group '%s' does not exist", id)
	}
	return nil
}

func listGroups(c *api.Call) (any, error) {
	groups := []reply.Object{}
	for _, id := range conf.SortedKeys(c.Access.Groups) {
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
