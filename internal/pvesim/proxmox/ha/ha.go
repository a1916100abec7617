// Package ha serves /cluster/ha, and plays the managers that start, move and recover its resources.
package ha

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const basePath = "/cluster/ha"

// State is /etc/pve/ha: what users have configured, and what the manager has made of it.
type State struct {
	Cluster *cluster.Cluster

	resources, groups map[string]conf.Section
	rules             []conf.Section // in file order, each with its id under "rule"
	commands          []request

	roundsStarted, inRound bool
	disarmed               string        // freeze or ignore, and empty while armed
	master                 *cluster.Host // nil until the manager has first run
	stamp                  time.Time
	nodes                  map[string]*nodeStatus
	services               map[string]*serviceState
}

func NewState(c *cluster.Cluster) *State {
	return &State{
		Cluster:   c,
		resources: map[string]conf.Section{}, groups: map[string]conf.Section{}, nodes: map[string]*nodeStatus{}, services: map[string]*serviceState{},
	}
}

var (
	mayRead, mayWrite = api.Needs("/", "Sys.Audit"), api.Needs("/", "Sys.Console")

	commentParam = param.String.MaxLength(4096)
	editParams   = param.Set{"digest": param.String.MaxLength(64), "delete": param.ConfigID.List().MaxLength(4096)}
)

// wrapFailure words what went wrong under the HA lock. A 400 becomes part of a 500's text.
func wrapFailure(action string, err error) error {
	if err == nil {
		return nil
	}
	return reply.Fail("%s failed: %v", action, err)
}

// withDefaults is a resource with its defaults, or nil.
func (s *State) withDefaults(sid string) conf.Section {
	resource := s.resources[sid]
	if resource == nil {
		return nil
	}
	full := conf.Section{"failback": "1", "max_restart": "1", "max_relocate": "1"}
	maps.Copy(full, resource)
	if full["state"] = cmp.Or(full["state"], "started"); full["state"] == "enabled" {
		full["state"] = "started"
	}
	return full
}

func (s *State) HasResource(sid string) bool { return s.resources[sid] != nil }

// Manages is false for an ignored resource, which takes direct orders again.
func (s *State) Manages(sid string) bool {
	return s.resources[sid] != nil && s.resources[sid]["state"] != "ignored" && s.disarmed != "ignore"
}

// RemoveResource removes a resource, and with purge its mentions in rules.
func (s *State) RemoveResource(sid string, purge bool) {
	delete(s.resources, sid)
	if !purge {
		return
	}
	for _, rule := range s.rules {
		rule["resources"] = strings.Join(slices.DeleteFunc(param.Split(rule["resources"]), func(other string) bool { return other == sid }), ",")
	}
	s.rules = slices.DeleteFunc(s.rules, func(rule conf.Section) bool { return rule["resources"] == "" })
}

// groupsMigrated is also true of a release 9 that never had a group.
func (s *State) groupsMigrated() bool { return s.Cluster.Release >= 9 && len(s.groups) == 0 }

func (s *State) NodeState(node string) string {
	switch {
	case s.nodes[node] == nil:
		return ""
	case s.online(node):
		return "online"
	}
	return "unknown"
}

// AddState completes a guest in /cluster/resources. Until the manager tracks it, the state is the
// configured one, which may be null.
func (s *State) AddState(o reply.Object, sid string) {
	if service := s.services[sid]; service != nil {
		o["hastate"] = service.state
	} else if resource := s.resources[sid]; resource != nil {
		o["hastate"] = reply.TextOrNull(resource["state"])
	}
}

// GuestStatus is "ha" in a guest's status/current.
func (s *State) GuestStatus(sid string) reply.Object {
	if !s.Manages(sid) {
		return reply.Object{"managed": 0}
	}
	o := reply.Object{"managed": 1, "state": reply.TextOrNull(cmp.Or(s.services[sid], &serviceState{}).state)}
	if s.Cluster.Release < 9 {
		o["group"] = reply.TextOrNull(s.resources[sid]["group"])
	}
	return o
}
