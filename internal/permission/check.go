package permission

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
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
	// subject is the token's or the user's id.
	subject string

	mu     sync.Mutex
	listed proxmox.Permissions
	exact  map[string]proxmox.Grants
	// explained holds, for each list of what is missing, the change whose error has the commands.
	explained map[string]string
}

// NewChecker dials nothing.
func NewChecker(api *proxmox.Client, subject string, level Level) *Checker {
	return &Checker{api: api, level: level, subject: subject, exact: map[string]proxmox.Grants{}, explained: map[string]string{}}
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
	var gaps []gap
	for _, need := range needs {
		for _, privilege := range need.Privileges {
			held, err := c.holds(ctx, c.inZones(need.paths), strings.Split(privilege, "|"))
			if err != nil {
				return err
			}
			if !held {
				gaps = append(gaps, gap{strings.TrimSuffix(need.paths[0], "/*"), privilege, need.When})
			}
		}
	}
	if len(gaps) == 0 {
		return nil
	}
	p := c.explain(ctx, change, gaps)
	if c.level == Warning {
		problem.Warn(ctx, p)
		return nil
	}
	return p
}

func (c *Checker) list(ctx context.Context) error {
	if c.listed != nil {
		return nil
	}
	listed, err := c.api.Permissions(ctx, "")
	if err == nil {
		c.listed = listed
	}
	return err
}

func (c *Checker) holds(ctx context.Context, paths, anyOf []string) (bool, error) {
	has := func(grants proxmox.Grants) bool { return slices.ContainsFunc(anyOf, grants.Has) }
	if slices.ContainsFunc(paths, func(path string) bool { return has(c.inherited(path)) }) {
		return true, nil
	}
	// The listing has only some paths, so Proxmox has the last word before anything is refused.
	for _, path := range paths {
		if _, asked := c.exact[path]; !asked && !strings.HasSuffix(path, "*") && c.listed[path] == nil {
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

// inherited follows Proxmox: the deepest entry counts, and passes on only what propagates.
func (c *Checker) inherited(path string) proxmox.Grants {
	if grants, ok := c.listed[path]; ok {
		return grants
	}
	for path != "/" {
		path = "/" + strings.TrimPrefix(path[:strings.LastIndex(path, "/")], "/")
		propagated := proxmox.Grants{}
		for privilege, propagates := range c.listed[path] {
			if propagates {
				propagated[privilege] = true
			}
		}
		if len(propagated) > 0 {
			return propagated
		}
	}
	return nil
}

// AnyZone stands in a path for the zone of a VNet, which only a caller who may audit SDN can ask for.
const AnyZone = "ZONE"

// inZones spells a path out for each zone on which the caller has an entry.
func (c *Checker) inZones(paths []string) []string {
	rest, ok := strings.CutPrefix(paths[0], "/sdn/zones/"+AnyZone)
	if !ok {
		return paths
	}
	spelled := []string{"/sdn/zones/*"}
	for path := range c.listed {
		if below, ok := strings.CutPrefix(path, "/sdn/zones/"); ok {
			zone, _, _ := strings.Cut(below, "/")
			spelled = append(spelled, "/sdn/zones/"+zone+rest)
		}
	}
	return spelled
}
