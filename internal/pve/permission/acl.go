package permission

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// acl is what the credentials hold, and what this run has asked root to add.
type acl struct {
	// subject is the token's or the user's id.
	subject   string
	listed    proxmox.Permissions
	requested privilegesByPath
}

type privilegesByPath map[string][]string

func (p privilegesByPath) add(path string, privileges ...string) {
	if len(privileges) > 0 {
		p[path] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p[path], privileges))))
	}
}

// held follows Proxmox: the deepest entry counts, and passes on only what propagates.
func (a *acl) held(at string) proxmox.Grants {
	if grants, ok := a.listed[at]; ok {
		return grants
	}
	return a.inherited(at)
}

func (a *acl) inherited(at string) proxmox.Grants {
	for at != "/" {
		at = path.Dir(at)
		if grants := propagating(a.listed[at]); len(grants) > 0 {
			return grants
		}
	}
	return nil
}

func propagating(grants proxmox.Grants) proxmox.Grants {
	grants = maps.Clone(grants)
	maps.DeleteFunc(grants, func(_ string, propagates proxmox.Bool) bool { return !bool(propagates) })
	return grants
}

// hasEntry infers an entry of the subject's own, since the listing also has paths that only inherit.
func (a *acl) hasEntry(at string) bool {
	return !maps.Equal(propagating(a.listed[at]), a.inherited(at))
}

// usedBelow names, for the privileges that are asked for on a whole tree, where in it they are used.
var usedBelow = map[string][]string{"Sys.Audit": {"/nodes", "/access"}, "VM.Audit": {"/vms"}, "SDN.Audit": {"/sdn"}, "SDN.Allocate": {"/sdn"}}

func within(at, tree string) bool {
	return at == tree || strings.HasPrefix(at, strings.TrimSuffix(tree, "/")+"/")
}

// roles returns what to grant on each path. An entry hides all those above it, so each role repeats
// what is held there and what this run grants higher up, and a grant is repeated on the entries
// below it. The commands of a run can then be pasted in any order.
func (a *acl) roles(missing privilegesByPath) privilegesByPath {
	roles := privilegesByPath{}
	for top, privileges := range missing {
		a.requested.add(top, privileges...)
		// An older entry may be narrow on purpose, so it gets only what is used there.
		for at := range a.listed {
			for _, privilege := range privileges {
				used := slices.ContainsFunc(usedBelow[privilege], func(tree string) bool { return within(at, tree) })
				if used && within(at, top) && a.hasEntry(at) && !a.listed[at].Has(privilege) {
					roles.add(at, privilege)
				}
			}
		}
	}
	for at := range a.requested {
		for top, privileges := range a.requested {
			if within(at, top) && (missing[at] != nil || missing[top] != nil) {
				roles.add(at, privileges...)
			}
		}
	}
	for at := range roles {
		roles.add(at, slices.Collect(maps.Keys(a.held(at)))...)
	}
	return roles
}

// commands grants what is missing. A token gets only what its user has too.
func (a *acl) commands(missing privilegesByPath) (lines []string) {
	user, _, isToken := strings.Cut(a.subject, "!")
	whom := ""
	if user != "root@pam" {
		whom = " --users " + quoted(user)
	}
	if isToken {
		whom += " --tokens " + quoted(a.subject)
	}
	roles := a.roles(missing)
	for _, at := range slices.Sorted(maps.Keys(roles)) {
		privileges := strings.Join(roles[at], ",")
		// The name comes from the content, so a role that an earlier command has made is the right one.
		sum := sha256.Sum256([]byte(at + " " + privileges))
		role := fmt.Sprintf("Terraform-%x", sum[:3])
		lines = append(lines,
			fmt.Sprintf("  pveum role add %s --privs %s || true", role, privileges),
			fmt.Sprintf("  pveum acl modify %s --roles %s%s", shellWord(at), role, whom))
	}
	return lines
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return quoted(text)
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
