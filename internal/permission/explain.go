package permission

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/problem"
)

// gap is one privilege that is missing.
type gap struct{ path, privilege, when string }

// AgentAccess reads a guest's addresses. Proxmox 8 has only VM.Monitor, which 9 has dropped.
const AgentAccess = "VM.GuestAgent.Audit|VM.Monitor"

func (c *Checker) explain(ctx context.Context, change string, gaps []gap) *problem.Problem {
	byPath := map[string][]string{}
	var lines []string
	for _, g := range gaps {
		privilege, _, _ := strings.Cut(g.privilege, "|")
		if g.privilege == AgentAccess {
			if version, _ := c.api.Version(ctx); strings.HasPrefix(version, "8.") {
				privilege = "VM.Monitor"
			}
		}
		if !slices.Contains(byPath[g.path], privilege) {
			byPath[g.path] = append(byPath[g.path], privilege)
			lines = append(lines, fmt.Sprintf("  %s on %s (%s)", privilege, g.path, strings.ReplaceAll(g.when, "`", "")))
		}
	}
	summary, missing := "The Proxmox credentials may not "+change, strings.Join(lines, "\n")
	if first, ok := c.explained[missing]; ok && first != change {
		return problem.New(summary, "They lack the same as to %s, and that message has the commands.", first)
	}
	c.explained[missing] = change
	var commands []string
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		commands = append(commands, c.grant(path, byPath[path])...)
	}
	return problem.New(summary,
		"%s lacks:\n\n%s\n\nTo grant that, run as root on any host:\n\n%s\n\nFor a plan that these credentials will not apply, set permission_check = \"warning\" on the provider.",
		c.subject, missing, strings.Join(commands, "\n"))
}

// Commands returns what grants a job on its own path, for a refusal that no check foresaw.
func (c *Checker) Commands(ctx context.Context, job Job) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.list(ctx); err != nil {
		return "", err
	}
	return strings.Join(c.grant(job.Path, job.Privileges), "\n"), nil
}

// grant returns the commands for one path. An entry hides those above it, so its role repeats what
// is held there now. A token gets only what its user has too.
func (c *Checker) grant(path string, missing []string) []string {
	privileges := strings.Join(slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(missing), maps.Keys(c.inherited(path)))))), ",")
	sum := sha256.Sum256([]byte(path + " " + privileges))
	role := fmt.Sprintf("Terraform-%x", sum[:3])
	user, _, isToken := strings.Cut(c.subject, "!")
	whom := ""
	if user != "root@pam" {
		whom = " --users " + shellWord(user)
	}
	if isToken {
		whom += " --tokens " + shellWord(c.subject)
	}
	// The name comes from the content, so a role that another resource's error has made is the right one.
	return []string{
		fmt.Sprintf("  pveum role add %s --privs %s || true", role, privileges),
		fmt.Sprintf("  pveum acl modify %s --roles %s%s", path, role, whom),
	}
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
