package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

const haPath = "/cluster/ha"

func haRoutes() []route {
	return slices.Concat(haResourceRoutes(), haMotionRoutes(), haGroupRoutes(), haRuleRoutes(), haStatusRoutes(), haArmingRoutes())
}

// haState is /etc/pve/ha: what users have configured, and what the manager has made of it.
type haState struct {
	resources, groups map[string]config
	rules             []config // in file order, each with its id under "rule"
	commands          []haCommand

	awake, inRound bool
	disarmed       string // freeze or ignore, and empty while armed
	master         *host  // nil until the manager has first run
	stamp          time.Time
	nodes          map[string]*haNode
	services       map[string]*haService
}

func newHAState() *haState {
	return &haState{
		resources: map[string]config{}, groups: map[string]config{}, nodes: map[string]*haNode{}, services: map[string]*haService{},
	}
}

var (
	haRead, haWrite = needs("/", "Sys.Audit"), needs("/", "Sys.Console")

	haComment = param.String.MaxLength(4096)
	haEdit    = param.Set{"digest": param.String.MaxLength(64), "delete": param.ConfigID.List().MaxLength(4096)}
)

// failedTo words what went wrong under the HA lock. A 400 becomes part of a 500's text.
func failedTo(action string, err error) error {
	if err == nil {
		return nil
	}
	return fail("%s failed: %v", action, err)
}

// wanted is a resource with its defaults, or nil.
func (ha *haState) wanted(sid string) config {
	resource := ha.resources[sid]
	if resource == nil {
		return nil
	}
	full := config{"failback": "1", "max_restart": "1", "max_relocate": "1"}
	maps.Copy(full, resource)
	if full["state"] = cmp.Or(full["state"], "started"); full["state"] == "enabled" {
		full["state"] = "started"
	}
	return full
}

// manages is false for an ignored resource, which takes direct orders again.
func (ha *haState) manages(sid string) bool {
	return ha.resources[sid] != nil && ha.resources[sid]["state"] != "ignored" && ha.disarmed != "ignore"
}

// forget removes a resource, and with purge its mentions in rules.
func (ha *haState) forget(sid string, purge bool) {
	delete(ha.resources, sid)
	if !purge {
		return
	}
	for _, rule := range ha.rules {
		rule["resources"] = strings.Join(slices.DeleteFunc(param.Split(rule["resources"]), func(other string) bool { return other == sid }), ",")
	}
	ha.rules = slices.DeleteFunc(ha.rules, func(rule config) bool { return rule["resources"] == "" })
}
