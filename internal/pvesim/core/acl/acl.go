// Package acl is Proxmox's user.cfg: who exists, and what each may do where.
package acl

import (
	"maps"
	"regexp"
	"strings"
)

// Root is the one user whom no check binds. Its tokens are not root.
const Root = "root@pam"

// Config holds users, groups, roles, pools and the entries that tie them together.
type Config struct {
	Release int
	Users   map[string]*User
	Groups  map[string]string   // comments by group
	Roles   map[string][]string // those that are not built in
	Pools   map[string]*Pool
	Entries map[Entry]bool // whether the entry propagates
}

// User is an account.
type User struct {
	Password string
	Disabled bool
	Expire   int64
	Groups   []string
	Details  map[string]string // comment, email and names
	Tokens   map[string]*Token
}

// Token is an API token.
type Token struct {
	Secret    string
	Comment   string
	Expire    int64
	Separated bool
}

// Pool lends the roles granted on it to its members.
type Pool struct {
	Comment  string
	VMs      map[int]bool
	Storages map[string]bool
}

// Entry grants a role on a path to a user, a token (user!name) or a group (@name).
type Entry struct{ Path, Subject, Role string }

// New returns a configuration with nobody in it.
func New(release int) *Config {
	return &Config{
		Release: release, Users: map[string]*User{}, Groups: map[string]string{},
		Roles: map[string][]string{}, Pools: map[string]*Pool{}, Entries: map[Entry]bool{},
	}
}

// NewUser returns an enabled user.
func NewUser(password string) *User {
	return &User{Password: password, Details: map[string]string{}, Tokens: map[string]*Token{}}
}

// NewPool returns an empty pool.
func NewPool(comment string) *Pool {
	return &Pool{Comment: comment, VMs: map[int]bool{}, Storages: map[string]bool{}}
}

// SplitToken cuts user@realm!name. The name is empty for a user, whose own name may hold a "!".
func SplitToken(subject string) (user, name string) {
	if i := strings.LastIndex(subject, "!"); i > strings.LastIndex(subject, "@") {
		return subject[:i], subject[i+1:]
	}
	return subject, ""
}

// Token finds a token by its full id.
func (c *Config) Token(id string) *Token {
	user, name := SplitToken(id)
	if u := c.Users[user]; u != nil {
		return u.Tokens[name]
	}
	return nil
}

// Role returns a role's privileges, and whether it exists.
func (c *Config) Role(name string) ([]string, bool) {
	if privileges, ok := BuiltinRoles(c.Release)[name]; ok {
		return privileges, true
	}
	privileges, ok := c.Roles[name]
	return privileges, ok
}

// PoolOf names the pool that holds a guest, or "".
func (c *Config) PoolOf(vmid int) string {
	for name, pool := range c.Pools {
		if pool.VMs[vmid] {
			return name
		}
	}
	return ""
}

// Revoke drops the entries that match.
func (c *Config) Revoke(match func(Entry) bool) {
	maps.DeleteFunc(c.Entries, func(e Entry, _ bool) bool { return match(e) })
}

var pathCharacters = regexp.MustCompile(`^[[:alnum:].\-_/]*$`)

// CleanPath gives a path its canonical form, or "" when it cannot be one.
func CleanPath(path string) string {
	if !pathCharacters.MatchString(path) {
		return ""
	}
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}

// JoinPool moves a VM into a pool, if that exists.
func (c *Config) JoinPool(vmid int, id string) {
	if pool := c.Pools[id]; pool != nil {
		c.LeavePool(vmid)
		pool.VMs[vmid] = true
	}
}

// LeavePool takes a VM out of its pool.
func (c *Config) LeavePool(vmid int) {
	for _, pool := range c.Pools {
		delete(pool.VMs, vmid)
	}
}
