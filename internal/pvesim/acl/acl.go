// Package acl is Proxmox's user.cfg: who exists, and what each may do where.
package acl

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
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

// Privileges returns what the subject holds on the path. The value tells whether it propagates.
func (c *Config) Privileges(subject, path string) map[string]bool {
	held := map[string]bool{}
	if path = CleanPath(path); path == "" {
		return held
	}
	user, name := SplitToken(subject)
	if name != "" {
		token := c.Token(subject)
		if token == nil {
			return held
		}
		if !token.Separated {
			return c.Privileges(user, path)
		}
	}
	for role, propagates := range c.rolesWithPools(subject, path) {
		privileges, _ := c.Role(role)
		for _, privilege := range privileges {
			held[privilege] = held[privilege] || propagates
		}
	}
	if name != "" {
		ofUser := c.Privileges(user, path)
		for privilege := range held {
			if propagates, ok := ofUser[privilege]; ok {
				held[privilege] = held[privilege] && propagates
			} else {
				delete(held, privilege)
			}
		}
	}
	return held
}

func (c *Config) rolesWithPools(subject, path string) map[string]bool {
	roles := c.roles(subject, path)
	for name, pool := range c.Pools {
		if !pool.holds(path) {
			continue
		}
		for role := range c.roles(subject, "/pool/"+name) {
			if _, direct := roles[role]; !direct {
				roles[role] = false
			}
		}
	}
	if _, denied := roles["NoAccess"]; denied {
		return nil
	}
	return roles
}

func (p *Pool) holds(path string) bool {
	if id, ok := strings.CutPrefix(path, "/vms/"); ok {
		vmid, _ := strconv.Atoi(id)
		return p.VMs[vmid]
	}
	id, ok := strings.CutPrefix(path, "/storage/")
	return ok && p.Storages[id]
}

// roles walks up from the path: the deepest level with an entry decides, and there a subject's
// own entries beat its groups'.
func (c *Config) roles(subject, path string) map[string]bool {
	if subject == Root {
		return map[string]bool{"Administrator": true}
	}
	for level := path; ; level = CleanPath(level[:strings.LastIndex(level, "/")]) {
		own, ofGroups := map[string]bool{}, map[string]bool{}
		for entry, propagates := range c.Entries {
			if entry.Path != level || (!propagates && level != path) {
				continue
			}
			group, isGroup := strings.CutPrefix(entry.Subject, "@")
			if user := c.Users[subject]; isGroup && user != nil && slices.Contains(user.Groups, group) {
				ofGroups[entry.Role] = propagates
			} else if entry.Subject == subject {
				own[entry.Role] = propagates
			}
		}
		if len(own) > 0 {
			return own
		}
		if len(ofGroups) > 0 || level == "/" || level == "" {
			return ofGroups
		}
	}
}
