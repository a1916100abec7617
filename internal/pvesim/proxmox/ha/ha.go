// Package ha serves /cluster/ha, and plays the managers that start, move and recover its resources.
package ha

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

const basePath = "/cluster/ha"

// State is /etc/pve/ha: what users have configured, and what the manager has made of it.
type State struct {
	Cluster *cluster.Cluster

	resources, groups map[string]param.Section
	rules             []param.Section // in file order, each with its id under "rule"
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
		resources: map[string]param.Section{}, groups: map[string]param.Section{}, nodes: map[string]*nodeStatus{}, services: map[string]*serviceState{},
	}
}

var (
	mayRead, mayWrite = api.Needs("/", "Sys.Audit"), api.Needs("/", "Sys.Console")

	commentParam = param.String.MaxLength(4096)
	editParams   = param.Set{"digest": param.String.MaxLength(64), "delete": param.ConfigID.List().MaxLength(4096)}
)

func (s *State) withDefaults(sid string) param.Section {
	resource := s.resources[sid]
	if resource == nil {
		return nil
	}
	full := param.Section{"failback": "1", "max_restart": "1", "max_relocate": "1"}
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
	s.rules = slices.DeleteFunc(s.rules, func(rule param.Section) bool { return rule["resources"] == "" })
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

// request is a request that waits for the manager.
type request struct {
	verb, sid string // stop, migrate or relocate; or disarm or arm, which have no sid
	target    string
	mode      string // of a disarm
	timeout   int    // of a stop, in seconds; 0 does not ask the guest
	queued    time.Time
}

func (s *State) queue(command request) {
	command.queued = time.Now()
	s.commands = append(s.commands, command)
}

// requestMove queues even a move that the manager is going to refuse.
func (s *State) requestMove(verb, sid, node string) error {
	if !s.Manages(sid) {
		return reply.Fail("resource '%s' is not HA managed", sid)
	}
	err := s.checkUsable(sid, "")
	if err == nil {
		s.queue(request{verb: verb, sid: sid, target: node})
	}
	return err
}

// ComigratedWith lists the resources that move with this one.
func (s *State) ComigratedWith(sid string) []string {
	return slices.DeleteFunc(s.policy().Together(sid), func(other string) bool { return s.services[other] == nil })
}

// blockers keep a resource off a node, also while they are stopped.
func (s *State) blockers(sid, node string) []string {
	return slices.DeleteFunc(s.policy().Apart(sid), func(other string) bool {
		service := s.services[other]
		return service == nil || !s.online(node) || service.node != node || service.target != ""
	})
}

func (s *State) DescribeBlockers(sid, node string) (list []reply.Object) {
	for _, other := range s.blockers(sid, node) {
		list = append(list, reply.Object{"sid": other, "cause": resourceAffinity})
	}
	return list
}

// commandFailed is a task's view of ha-manager's refusal: the cause is only in the log.
func commandFailed(j *task.Job, cause error, code int, arguments string) error {
	j.Log("%v", cause)
	return reply.Fail("command 'ha-manager %s' failed: exit code %d", arguments, code)
}

// RequestStart asks for the state "started", and does not wait for it.
func (s *State) RequestStart(j *task.Job, id int) *task.Task {
	sid := vm.SID(id)
	return j.Fork("hastart", strconv.Itoa(id), func(j *task.Job) error {
		j.Log("Requesting HA start for VM %d", id)
		if err := j.Work(); err != nil {
			return err
		}
		err := s.checkUsable(sid, "started")
		if s.resources[sid] == nil {
			err = reply.Fail("update resources config failed: no such resource '%s'", sid)
		}
		if err != nil {
			return commandFailed(j, err, 255, "set "+sid+" --state started")
		}
		s.resources[sid]["state"] = "started"
		return nil
	})
}

// RequestStop leaves the resource's state as it is. The manager rewrites it when it takes the request.
func (s *State) RequestStop(c *api.Call, timeout int) (any, error) {
	return c.ForkVMTask("hastop", func(j *task.Job) error {
		j.Log("Requesting HA stop for VM %d", c.VMID())
		err := j.Work()
		if err == nil {
			s.queue(request{verb: "stop", sid: vm.SID(c.VMID()), timeout: timeout})
		}
		return err
	})
}

func (s *State) RequestMigration(c *api.Call, sid, node string) (any, error) {
	return c.ForkVMTask("hamigrate", func(j *task.Job) error {
		j.Log("Requesting HA migration for VM %d to node %s", c.VMID(), node)
		if err := j.Work(); err != nil {
			return err
		}
		arguments := "migrate " + sid + " " + node
		if err := s.requestMove("migrate", sid, node); err != nil {
			return commandFailed(j, err, 255, arguments)
		}
		blockers := s.blockers(sid, node)
		if len(blockers) == 0 {
			return nil
		}
		cause := fmt.Sprintf("cannot migrate resource '%s' to node '%s':\n", sid, node)
		for _, other := range blockers {
			cause += fmt.Sprintf("\n- resource '%s' on target node '%s' in negative affinity with resource '%s'", other, node, sid)
		}
		return commandFailed(j, reply.Failure(cause), 2, arguments)
	})
}

const (
	disarmPath = basePath + "/status/disarm-ha"
	armPath    = basePath + "/status/arm-ha"
)

// NewIn9 is true of the paths that release 8 lacks.
func NewIn9(path string) bool {
	return strings.HasPrefix(path, basePath+"/rules") || path == disarmPath || path == armPath
}

// suspended is true of a service that a disarmed HA leaves alone. A move or a recovery ends first.
func (s *State) suspended(service *serviceState) bool {
	return s.disarmed != "" && service.state != "migrate" && service.state != "relocate" && service.state != "recovery"
}

// suspend drops the service's waiting command, and freezes it if that is the mode.
func (s *State) suspend(service *serviceState) {
	if service.command = nil; s.disarmed == "freeze" && service.state != "freeze" && service.state != "error" {
		service.setState("freeze")
	}
}
