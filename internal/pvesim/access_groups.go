package pvesim

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func groupRoutes() []route {
	allocate := needs("/access/groups", "Group.Allocate")
	return []route{
		{"GET /access/groups", nil, nil, listGroups},
		{"POST /access/groups", param.Set{"groupid": param.GroupID.Required(), "comment": param.String}, allocate, createGroup},
		{"GET /access/groups/{groupid}", nil, needs("/access/groups", "Sys.Audit", "Group.Allocate"), readGroup},
		{"PUT /access/groups/{groupid}", param.Set{"comment": param.String}, allocate, updateGroup},
		{"DELETE /access/groups/{groupid}", nil, allocate, deleteGroup},
	}
}

func (s *Server) members(group string) []string {
	members := []string{}
	for _, id := range sortedKeys(s.access.Users) {
		if slices.Contains(s.access.Users[id].Groups, group) {
			members = append(members, id)
		}
	}
	return members
}

func (s *Server) checkGroup(id string) error {
	if _, ok := s.access.Groups[id]; !ok {
		return fail("group '%s' does not exist", id)
	}
	return nil
}

func listGroups(c *call) (any, error) {
	groups := []object{}
	for _, id := range sortedKeys(c.access.Groups) {
		if c.may("/access/groups/"+id, "User.Modify", "Sys.Audit", "Group.Allocate") {
			o := object{"groupid": id, "users": strings.Join(c.members(id), ",")}
			setText(o, "comment", c.access.Groups[id])
			groups = append(groups, o)
		}
	}
	return groups, nil
}

func createGroup(c *call) (any, error) {
	id := c.text("groupid")
	if c.checkGroup(id) == nil {
		return nil, fail("create group failed: group '%s' already exists", id)
	}
	c.access.Groups[id] = c.text("comment")
	return nil, nil
}

func readGroup(c *call) (any, error) {
	id := c.text("groupid")
	o := object{"members": c.members(id)}
	setText(o, "comment", c.access.Groups[id])
	return o, c.checkGroup(id)
}

func updateGroup(c *call) (any, error) {
	id := c.text("groupid")
	if err := c.checkGroup(id); err != nil {
		return nil, fail("update group failed: %v", err)
	}
	if c.has("comment") {
		c.access.Groups[id] = c.text("comment")
	}
	return nil, nil
}

func deleteGroup(c *call) (any, error) {
	id := c.text("groupid")
	if err := c.checkGroup(id); err != nil {
		return nil, fail("delete group failed: %v", err)
	}
	delete(c.access.Groups, id)
	for _, user := range c.access.Users {
		user.Groups = slices.DeleteFunc(user.Groups, func(group string) bool { return group == id })
	}
	c.access.Revoke(func(e acl.Entry) bool { return e.Subject == "@"+id })
	return nil, nil
}
