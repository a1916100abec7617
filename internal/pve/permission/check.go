package permission

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Level is what a missing privilege is at plan.
type Level string

// The levels of the provider's permission_check.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Off     Level = "off"
)

// Checker serves a whole run from one request, and asks again only about what seems to be missing.
type Checker struct {
	api   *proxmox.Client
	level Level

	mu    sync.Mutex
	acl   acl
	exact map[string]proxmox.Grants
	// zones holds the zone of each bridge that has been found, or that this plan makes.
	zones map[string]string
	// explained holds, for each list of what is missing, the change whose error has the commands.
	explained map[string]string
	report    report
}

// NewChecker dials nothing. subject is the token's or the user's id.
func NewChecker(api *proxmox.Client, subject string, level Level) *Checker {
	return &Checker{
		api: api, level: level, acl: acl{subject: subject, printed: privilegesByPath{}},
		exact: map[string]proxmox.Grants{}, zones: map[string]string{}, explained: map[string]string{},
	}
}

// gap is one privilege that is missing.
type gap struct {
	path, privilege, when string
	// change is what needs it, as in "create prod-w-1".
	change string
	// without says what goes without an optional privilege, and is empty for one that is required.
	without string
}

// Check returns one problem that lists all that is missing. change completes "may not", as in "create prod-w-1".
func (c *Checker) Check(ctx context.Context, change string, needs ...Need) error {
	if c.level == Off || len(needs) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.list(ctx); err != nil {
		return err
	}
	gaps, err := c.gaps(ctx, change, needs)
	if err != nil || len(gaps) == 0 {
		return err
	}
	if !slices.ContainsFunc(gaps, func(g gap) bool { return g.without == "" }) {
		problem.Warn(ctx, c.suggest(gaps))
		return nil
	}
	p := c.explain(change, gaps)
	if c.level == Warning {
		problem.Warn(ctx, p)
		return nil
	}
	return p
}

func (c *Checker) list(ctx context.Context) error {
	if c.acl.listed != nil {
		return nil
	}
	listed, err := c.api.Permissions(ctx, "")
	if err == nil {
		c.acl.listed = listed
	}
	return err
}

func (c *Checker) gaps(ctx context.Context, change string, needs []Need) (gaps []gap, err error) {
	for _, need := range needs {
		if need.bridge != "" {
			if need, err = c.inZone(ctx, need); err != nil {
				return nil, err
			}
		}
		for _, choice := range need.Privileges {
			held, err := c.holds(ctx, need.paths, strings.Split(choice, "|"))
			if err != nil {
				return nil, err
			}
			if !held {
				gaps = append(gaps, gap{strings.TrimSuffix(need.paths[0], "/*"), c.preferred(ctx, choice), need.When, change, need.Optional})
			}
		}
	}
	return gaps, nil
}

// AgentAccess reads a guest's addresses. Proxmox 8 has only VM.Monitor, which 9 has dropped.
const AgentAccess = "VM.GuestAgent.Audit|VM.Monitor"

// preferred is the privilege to ask for, of several that would each do.
func (c *Checker) preferred(ctx context.Context, choice string) string {
	if choice == AgentAccess {
		if version, _ := c.api.Version(ctx); strings.HasPrefix(version, "8.") {
			return "VM.Monitor"
		}
	}
	first, _, _ := strings.Cut(choice, "|")
	return first
}

func (c *Checker) holds(ctx context.Context, paths, anyOf []string) (bool, error) {
	has := func(grants proxmox.Grants) bool { return slices.ContainsFunc(anyOf, grants.Has) }
	if slices.ContainsFunc(paths, func(path string) bool { return has(c.acl.held(path)) }) {
		return true, nil
	}
	// The listing has only some paths, so Proxmox has the last word before anything is refused.
	for _, path := range paths {
		if _, asked := c.exact[path]; !asked && !strings.HasSuffix(path, "*") && c.acl.listed[path] == nil {
			answer, err := c.api.Permissions(ctx, path)
			if err != nil {
				return false, err
			}
			c.exact[path] = answer[path]
		}
		if has(c.exact[path]) {
			return true, nil
		}
	}
	return false, nil
}
