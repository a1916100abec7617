package acl

import (
	"slices"
	"strconv"
	"strings"
)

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
