package permission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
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
