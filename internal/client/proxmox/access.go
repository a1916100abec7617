package proxmox

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// Roles returns each role's privileges, in order. It needs no privilege.
func (c *Client) Roles(ctx context.Context) (map[string][]string, error) {
	var rows []struct{ RoleID, Privs Text }
	if err := c.Get(ctx, Path("access", "roles"), nil, &rows); err != nil {
		return nil, err
	}
	roles := map[string][]string{}
	for _, row := range rows {
		roles[string(row.RoleID)] = slices.Sorted(strings.FieldsFuncSeq(string(row.Privs), func(r rune) bool { return r == ',' }))
	}
	return roles, nil
}

// CreateRole fails if the role exists.
func (c *Client) CreateRole(ctx context.Context, id string, privileges []string) error {
	return c.Post(ctx, Path("access", "roles"), url.Values{"roleid": {id}, "privs": {strings.Join(privileges, ",")}}, nil)
}

// UpdateRole replaces a role's privileges.
func (c *Client) UpdateRole(ctx context.Context, id string, privileges []string) error {
	return c.Put(ctx, Path("access", "roles", id), url.Values{"privs": {strings.Join(privileges, ",")}}, nil)
}

// DeleteRole also drops every ACL that grants the role.
func (c *Client) DeleteRole(ctx context.Context, id string) error {
	return c.Delete(ctx, Path("access", "roles", id), nil, nil)
}

// ACL grants a role on a path.
type ACL struct {
	Path Text
	// Type is user, group or token.
	Type      Text
	Subject   Text `json:"ugid"`
	Role      Text `json:"roleid"`
	Propagate Bool
}

// ACLs silently leaves entries out for a caller without Sys.Audit on /access.
func (c *Client) ACLs(ctx context.Context) ([]ACL, error) {
	var entries []ACL
	err := c.Get(ctx, Path("access", "acl"), nil, &entries)
	return entries, err
}

func (a ACL) params() url.Values {
	return url.Values{"path": {string(a.Path)}, "roles": {string(a.Role)}, string(a.Type) + "s": {string(a.Subject)}}
}

// Grant adds an entry, or sets whether it propagates.
func (c *Client) Grant(ctx context.Context, entry ACL) error {
	params := entry.params()
	params.Set("propagate", Flag(bool(entry.Propagate)))
	return c.Put(ctx, Path("access", "acl"), params, nil)
}

// Revoke removes an entry.
func (c *Client) Revoke(ctx context.Context, entry ACL) error {
	params := entry.params()
	params.Set("delete", "1")
	return c.Put(ctx, Path("access", "acl"), params, nil)
}

// Permissions is what the caller holds, by path. A path with nothing is left out.
type Permissions map[string]Grants

// Grants maps each privilege that is held to whether it propagates.
type Grants map[string]Bool

// Has tells whether a privilege is held, propagating or not.
func (g Grants) Has(privilege string) bool {
	_, held := g[privilege]
	return held
}

// Permissions asks about one path, or with "" about the top paths and those that have an ACL or a pool.
func (c *Client) Permissions(ctx context.Context, path string) (Permissions, error) {
	params := url.Values{}
	setIfAny(params, "path", path)
	permissions := Permissions{}
	err := c.Get(ctx, Path("access", "permissions"), params, &permissions)
	return permissions, err
}
