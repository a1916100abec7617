// Package acl is Proxmox's user.cfg: who exists, and what each may do where.
package acl

import (
	"fmt"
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

type User struct {
	Password string
	Disabled bool
	Expire   int64
	Groups   []string
	Details  map[string]string // comment, email and names
	Tokens   map[string]*Token
}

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

func New(release int) *Config {
	return &Config{
		Release: release, Users: map[string]*User{}, Groups: map[string]string{},
		Roles: map[string][]string{}, Pools: map[string]*Pool{}, Entries: map[Entry]bool{},
	}
}

func NewUser(password string) *User {
	return &User{Password: password, Details: map[string]string{}, Tokens: map[string]*Token{}}
}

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

func (c *Config) Token(id string) *Token {
	user, name := SplitToken(id)
	if u := c.Users[user]; u != nil {
		return u.Tokens[name]
	}
	return nil
}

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

func (c *Config) LeavePool(vmid int) {
	for _, pool := range c.Pools {
		delete(pool.VMs, vmid)
	}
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

// BuiltinRoles returns the roles that a release defines. The result must not be changed.
func BuiltinRoles(release int) map[string][]string {
	if release >= 9 {
		return roles9
	}
	return roles8
}

var (
	roles8 = builtinRoles("", "", "VM.Monitor")
	roles9 = builtinRoles("VM.GuestAgent.Audit",
		"VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt VM.GuestAgent.FileWrite",
		"VM.GuestAgent.Unrestricted VM.Replicate")
)

// builtinRoles takes the VM privileges in which releases differ, by the least role that holds them.
func builtinRoles(vmAudit, vmUser, vmAdmin string) map[string][]string {
	roles := map[string][]string{"NoAccess": nil}
	define := func(name, privileges string, includes ...string) {
		all := strings.Fields(privileges)
		for _, other := range includes {
			all = append(all, roles[other]...)
		}
		slices.Sort(all)
		roles[name] = slices.Compact(all)
	}
	define("PVEAuditor", "Datastore.Audit Mapping.Audit Pool.Audit SDN.Audit Sys.Audit VM.Audit "+vmAudit)
	define("PVETemplateUser", "VM.Audit VM.Clone")
	define("PVEVMUser", "VM.Audit VM.Backup VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.PowerMgmt "+vmAudit+" "+vmUser)
	define("PVEVMAdmin", "VM.Allocate VM.Clone VM.Config.CPU VM.Config.Disk VM.Config.HWType VM.Config.Memory "+
		"VM.Config.Network VM.Config.Options VM.Migrate VM.Snapshot VM.Snapshot.Rollback "+vmAdmin, "PVEVMUser")
	define("PVEDatastoreUser", "Datastore.AllocateSpace Datastore.Audit")
	define("PVEDatastoreAdmin", "Datastore.Allocate Datastore.AllocateTemplate", "PVEDatastoreUser")
	define("PVEMappingUser", "Mapping.Audit Mapping.Use")
	define("PVEPoolUser", "Pool.Audit")
	define("PVEPoolAdmin", "Pool.Allocate Pool.Audit")
	define("PVESDNUser", "SDN.Audit SDN.Use")
	define("PVESDNAdmin", "SDN.Allocate", "PVESDNUser")
	define("PVESysAdmin", "Sys.Audit Sys.Console Sys.Syslog")
	define("PVEUserAdmin", "Group.Allocate Realm.AllocateUser User.Modify")
	define("PVEAdmin", "", slices.Collect(maps.Keys(roles))...)
	define("PVEMappingAdmin", "Mapping.Modify", "PVEMappingUser")
	define("Administrator", "Mapping.Modify Permissions.Modify Realm.Allocate Sys.AccessNetwork Sys.Incoming Sys.Modify Sys.PowerMgmt", "PVEAdmin")
	return roles
}

func IsPrivilege(release int, name string) bool {
	return slices.Contains(BuiltinRoles(release)["Administrator"], name)
}

func VMPath(id int) string { return fmt.Sprintf("/vms/%d", id) }

// GrantPrivileges lists what lets a user hand out rights on a path.
func GrantPrivileges(path string) []string {
	for prefix, privilege := range map[string]string{"/storage/": "Datastore.Allocate", "/vms/": "VM.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			return []string{"Permissions.Modify", privilege}
		}
	}
	return []string{"Permissions.Modify"}
}

func ZonePath(zone string) string { return "/sdn/zones/" + zone }

// LocalZone stands for a host's plain bridges.
const LocalZone = "localnetwork"
