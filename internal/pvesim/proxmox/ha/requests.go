package ha

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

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

// ComigratedWith move with a resource.
func (s *State) ComigratedWith(sid string) (sids []string) {
	for _, other := range s.policy().Together(sid) {
		if s.services[other] != nil {
			sids = append(sids, other)
		}
	}
	return sids
}

// blockers keep a resource off a node, also while they are stopped.
func (s *State) blockers(sid, node string) (sids []string) {
	for _, other := range s.policy().Apart(sid) {
		if service := s.services[other]; service != nil && s.online(node) && service.node == node && service.target == "" {
			sids = append(sids, other)
		}
	}
	return sids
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
