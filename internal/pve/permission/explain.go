package permission

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// missingPrivileges is the cause of a problem that grants would mend.
type missingPrivileges []missingPrivilege

func (r missingPrivileges) Error() string { return "missing privileges:\n" + r.lines() }

// distinct names each privilege once, with the first reason for it.
func (r missingPrivileges) distinct() (kept missingPrivileges) {
	for _, g := range r {
		if !slices.ContainsFunc(kept, func(earlier missingPrivilege) bool { return earlier.path == g.path && earlier.privilege == g.privilege }) {
			kept = append(kept, g)
		}
	}
	return kept
}

func (r missingPrivileges) lines() string {
	var lines []string
	for _, g := range r.distinct() {
		reason := strings.ReplaceAll(g.when, "`", "")
		if g.ifOptional != "" {
			reason += ". Optional: " + g.ifOptional
		}
		lines = append(lines, fmt.Sprintf("  %s on %s (%s)", g.privilege, g.path, reason))
	}
	return strings.Join(lines, "\n")
}

func (r missingPrivileges) byPath() privilegesByPath {
	missing := privilegesByPath{}
	for _, g := range r {
		missing.add(g.path, g.privilege)
	}
	return missing
}

const planOnlyAdvice = `For a plan that these credentials will not apply, set permission_check = "warning" on the provider.`

func (c *Checker) explain(change string, lacking missingPrivileges) *problem.Problem {
	p, missing := &problem.Problem{Summary: "The Proxmox credentials may not " + change, Cause: lacking}, lacking.lines()
	if first, ok := c.explained[missing]; ok && first != change {
		p.Detail = fmt.Sprintf("They lack the same as to %s, and that message has the commands.", first)
		return p
	}
	c.explained[missing] = change
	p.Detail = fmt.Sprintf("%s lacks:\n\n%s\n\nTo grant that, %s\n\n%s", c.acl.subject, missing, c.runAsRoot(c.acl.commands(lacking.byPath())), planOnlyAdvice)
	return p
}

// suggest is for missing privileges that are all optional. It names no change, so that Terraform shows it once.
func (c *Checker) suggest(lacking missingPrivileges) *problem.Problem {
	return problem.New("The Proxmox credentials lack an optional privilege",
		"%s lacks:\n\n%s\n\nTo grant that, %s", c.acl.subject, lacking.lines(), c.runAsRoot(c.acl.commands(lacking.byPath())))
}

// runAsRoot names the endpoint, since a configuration may span several Proxmox clusters.
func (c *Checker) runAsRoot(commands []string) string {
	return fmt.Sprintf("run as root on any host of the cluster at %s:\n\n%s", strings.TrimSuffix(c.api.APIURL(), "/api2/json"), strings.Join(commands, "\n"))
}

// Refused adds the commands that grant a need to the problem of a refusal that no check foresaw.
func (c *Checker) Refused(ctx context.Context, change string, p *problem.Problem, need Need) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loadACL(ctx) != nil {
		return p
	}
	var lacking missingPrivileges
	for _, privilege := range need.Privileges {
		lacking = append(lacking, missingPrivilege{need.paths[0], privilege, need.When, change, need.Optional})
	}
	p.Detail, p.Cause = p.Detail+" To grant it, "+c.runAsRoot(c.acl.commands(lacking.byPath())), lacking
	return p
}

// missingContent is the cause of a problem that adding content types to a storage would mend.
type missingContent struct {
	storage proxmox.Storage
	types   []string
}

func (m missingContent) Error() string {
	return fmt.Sprintf("Storage %s does not take %s content", m.storage.Name, strings.Join(m.types, " or "))
}

// command repeats the types that are there, since the option replaces the list.
func (m missingContent) command() string {
	all := strings.Trim(strings.Join(slices.Concat(m.storage.Content, m.types), ","), ",")
	return fmt.Sprintf("  pvesm set %s --content %s", shellWord(m.storage.Name), all)
}

// MissingContent is the problem of a storage that could take a content type, and is not set to.
// ready are the storages that do take it.
func MissingContent(attribute string, storage proxmox.Storage, content string, ready []string) error {
	// Proxmox refuses "none" beside any type.
	storage.Content = slices.DeleteFunc(slices.Clone(storage.Content), func(have string) bool { return have == "none" })
	cause := missingContent{storage, []string{content}}
	p := problem.At(attribute, cause.Error(), "To add the type, run as root on any host:\n\n%s", cause.command())
	if len(ready) > 0 {
		p.Detail += fmt.Sprintf("\n\nOr set %s to one of: %s.", attribute, problem.Choices(ready))
	}
	p.Cause = cause
	return p
}

// OnlyMissingContent keeps those of some joined errors that MissingContent made.
func OnlyMissingContent(err error) error {
	return errors.Join(slices.DeleteFunc(problem.Parts(err), func(part error) bool { return !errors.As(part, new(missingContent)) })...)
}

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
