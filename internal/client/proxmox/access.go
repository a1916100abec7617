package proxmox

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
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

type User struct {
	Comment Text
	Enable  Bool
	// Expire is in seconds since 1970, or 0 for never.
	Expire Int
	Tokens map[string]APIToken
}

// APIToken is all of a token but its secret.
type APIToken struct {
	Comment   Text
	Expire    Int
	Separated Bool `json:"privsep"`
}

// User returns nil only when Proxmox says that there is no such user. One that is hidden is a 403.
func (c *Client) User(ctx context.Context, id string) (*User, error) {
	var user User
	switch err := c.Get(ctx, Path("access", "users", id), nil, &user); {
	case Says(err, "no such user"):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &user, nil
}

// UserComments returns the comments by user, and silently leaves out the users that are hidden.
func (c *Client) UserComments(ctx context.Context) (map[string]Text, error) {
	var rows []struct{ UserID, Comment Text }
	err := c.Get(ctx, Path("access", "users"), nil, &rows)
	comments := map[string]Text{}
	for _, row := range rows {
		comments[string(row.UserID)] = row.Comment
	}
	return comments, err
}

// CreateUser makes a user without a password.
func (c *Client) CreateUser(ctx context.Context, id, comment string) error {
	return c.Post(ctx, Path("access", "users"), url.Values{"userid": {id}, "comment": {comment}}, nil)
}

func (c *Client) CommentUser(ctx context.Context, id, comment string) error {
	return c.Put(ctx, Path("access", "users", id), url.Values{"comment": {comment}}, nil)
}

// EnableUser also clears the user's expiry.
func (c *Client) EnableUser(ctx context.Context, id string) error {
	return c.Put(ctx, Path("access", "users", id), url.Values{"enable": {"1"}, "expire": {"0"}}, nil)
}

// DeleteUser also deletes the user's tokens and ACLs.
func (c *Client) DeleteUser(ctx context.Context, id string) error {
	return c.Delete(ctx, Path("access", "users", id), nil, nil)
}

func (t APIToken) params() url.Values {
	params := url.Values{"expire": {strconv.FormatInt(int64(t.Expire), 10)}, "privsep": {Flag(bool(t.Separated))}}
	setIfAny(params, "comment", string(t.Comment))
	return params
}

// CreateToken returns the secret, which Proxmox shows only this once.
func (c *Client) CreateToken(ctx context.Context, user, name string, token APIToken) (string, error) {
	var reply struct{ Value Text }
	if err := c.Post(ctx, Path("access", "users", user, "token", name), token.params(), &reply); err != nil {
		return "", err
	}
	if !tokenSecret.MatchString(string(reply.Value)) {
		return "", errors.New("Proxmox made the token " + user + "!" + name + " but sent no secret for it")
	}
	return string(reply.Value), nil
}

// UpdateToken keeps the secret.
func (c *Client) UpdateToken(ctx context.Context, user, name string, token APIToken) error {
	return c.Put(ctx, Path("access", "users", user, "token", name), token.params(), nil)
}

// DeleteToken also drops the token's ACLs.
func (c *Client) DeleteToken(ctx context.Context, user, name string) error {
	return c.Delete(ctx, Path("access", "users", user, "token", name), nil, nil)
}
