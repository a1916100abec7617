package ha

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ha/hasim"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/world"
)

// Manager plays the cluster's resource manager and each host's local one.
type Manager struct {
	Cluster *cluster.Cluster
	HA      *State
	Tasks   *task.Runner
	VMs     *vm.Registry

	Power      powerTasks
	Migrations migrationTasks
}

// nodeStatus is what the manager knows of a host.
type nodeStatus struct {
	missed   int       // rounds since it was last seen
	stamp    time.Time // of its local manager's last round
	lastBusy time.Time // when that last had a service to look after
}

func (s *State) online(node string) bool {
	return s.nodes[node] != nil && s.nodes[node].missed == 0
}

// fenceable spares a host that is back by the next round.
func (s *State) fenceable(node string) bool {
	return s.nodes[node] != nil && s.nodes[node].missed > 1
}

// startRounds starts the rounds, which Proxmox does not make before there is a resource.
func (s *Manager) startRounds() {
	if !s.HA.roundsStarted {
		s.HA.roundsStarted = true
		s.scheduleRound()
	}
}

func (s *Manager) scheduleRound() {
	delay := cmp.Or(s.Cluster.Options.HADelay, world.DefaultHADelay)
	s.Cluster.RunLater(delay, func() {
		// A request is never taken in the moment after it was made, where clients look first.
		s.round(time.Now().Add(-delay / 2))
		s.scheduleRound()
	})
}

// Step waits for a round that is under way, and then makes one.
func (s *Manager) Step() {
	for s.HA.inRound {
		if _, err := s.Tasks.SystemJob(nil).Block(s.Cluster.Changed, nil); err != nil {
			return
		}
	}
	s.round(time.Now())
}

// round has the hosts act on what the manager decided a round earlier, and then the manager decide.
func (s *Manager) round(requestedBy time.Time) {
	if !s.HA.roundsStarted || s.HA.inRound || !s.Cluster.Quorate() {
		return
	}
	s.HA.inRound = true // starting a task gives up the mutex
	defer func() {
		s.HA.inRound = false
		s.Cluster.Notify()
	}()
	s.runLocalManagers()
	if !s.Cluster.Quorate() {
		return
	}
	s.watchHosts()
	s.MigrateGroups()
	if s.HA.disarmed == "" {
		s.adoptResources()
	}
	s.takeCommands(requestedBy)
	policy := s.HA.policy()
	for changed := true; changed; {
		changed = false
		for _, sid := range param.SortedKeys(s.HA.services) {
			service := s.HA.services[sid]
			if s.HA.suspended(service) {
				s.HA.suspend(service)
				continue
			}
			before := service.state
			s.advance(service, policy)
			changed = changed || service.state != before
		}
	}
}

func (s *Manager) watchHosts() {
	s.HA.stamp = time.Now()
	for _, h := range s.Cluster.Hosts {
		node := s.HA.nodes[h.Name]
		if h.Down {
			if node != nil {
				node.missed++
			}
			continue
		}
		node = cmp.Or(node, &nodeStatus{})
		node.missed, node.stamp, s.HA.nodes[h.Name] = 0, s.HA.stamp, node
		if s.HA.master == nil || s.HA.master.Down {
			s.HA.master = h
		}
	}
}

func (s *Manager) adoptResources() {
	for sid := range s.HA.services {
		if !s.HA.Manages(sid) {
			delete(s.HA.services, sid)
		}
	}
	for sid := range s.HA.resources {
		if v := s.VMs.BySID(sid); v != nil && s.HA.Manages(sid) && s.HA.services[sid] == nil {
			service := &serviceState{sid: sid, node: v.Host.Name}
			if service.setState("request_stop"); s.HA.withDefaults(sid)["state"] == "started" {
				service.setState("request_start")
			}
			s.HA.services[sid] = service
			// A host that went down before the first round is fenced all the same.
			s.HA.nodes[service.node] = cmp.Or(s.HA.nodes[service.node], &nodeStatus{missed: 1})
		}
	}
}

// takeCommands drops what cannot be done. Proxmox says so only in its system log.
func (s *Manager) takeCommands(requestedBy time.Time) {
	for len(s.HA.commands) > 0 && !s.HA.commands[0].queued.After(requestedBy) {
		command := s.HA.commands[0]
		s.HA.commands = s.HA.commands[1:]
		switch service := s.HA.services[command.sid]; {
		case command.verb == "disarm":
			s.HA.disarmed = cmp.Or(s.HA.disarmed, command.mode)
		case command.verb == "arm":
			s.arm()
		case service == nil:
		case command.verb == "stop":
			service.command = &command
		case s.HA.online(command.target) && command.target != service.node && len(s.HA.blockers(command.sid, command.target)) == 0:
			for _, sid := range append(s.HA.ComigratedWith(command.sid), command.sid) {
				s.HA.services[sid].command = &command
			}
		}
	}
}

func (s *Manager) selectNode(service *serviceState, policy hasim.Policy, preference hasim.Preference) string {
	offline := func(node string) bool { return !s.HA.online(node) }
	uses := map[string][]string{}
	for _, v := range s.VMs.ByID {
		// Release 9 also counts the running guests that are not under HA.
		if s.Cluster.Release >= 9 && v.Process != nil && s.HA.services[v.SID()] == nil {
			uses[v.SID()] = []string{v.Host.Name}
		}
	}
	for sid, other := range s.HA.services {
		if other.active() {
			uses[sid] = slices.DeleteFunc([]string{other.node, other.target}, offline)
		}
	}
	return policy.Select(hasim.Request{
		SID: service.sid, Node: service.node, Failback: s.HA.failsBack(service.sid), Preference: preference,
		Tried: service.failedNodes, Online: slices.DeleteFunc(param.SortedKeys(s.HA.nodes), offline), Uses: uses,
	})
}

// arm looks where the guests are that were moved while HA ignored them.
func (s *Manager) arm() {
	for sid, service := range s.HA.services {
		if v := s.VMs.BySID(sid); v != nil && s.HA.disarmed == "ignore" {
			service.node = v.Host.Name
		}
	}
	s.HA.disarmed = ""
}

// MigrateGroups waits for every host. It is the manager's work, so it also waits for a first resource.
func (s *Manager) MigrateGroups() {
	if s.Cluster.Release < 9 || s.HA.groupsMigrated() || !s.HA.roundsStarted || slices.ContainsFunc(s.Cluster.Hosts, func(h *cluster.Host) bool { return h.Down }) {
		return
	}
	s.HA.rules = s.HA.allRules()
	for sid, resource := range s.HA.resources {
		if !s.HA.failsBack(sid) {
			resource["failback"] = "0"
		}
		delete(resource, "group")
	}
	clear(s.HA.groups)
}

func (s *Manager) Routes() []api.Route {
	resources, groups, rules, status := &resourceAPI{s}, &groupAPI{s.HA}, &ruleAPI{s.HA}, &statusAPI{s}
	return slices.Concat(resources.routes(), groups.routes(), rules.routes(), status.routes())
}

// powerTasks gives the bodies of the tasks that start and stop a VM. It is an interface because the API
// calls for the same ask HA first.
type powerTasks interface {
	StartTask(vmid int, skipLock bool) func(*task.Job) error
	StopTask(vmid int, skipLock bool) func(*task.Job) error
	ShutdownTask(vmid int, skipLock bool, seconds int, force bool) func(*task.Job) error
}

type migrationTasks interface {
	TaskForHA(vmid int, target *cluster.Host) func(*task.Job) error
}

// idleAfter is how long a host's local manager stays active with nothing to look after.
const idleAfter = 10 * time.Minute

// hostTask is a task that a host runs for one state of a service.
type hostTask struct {
	uid  string
	task *task.Task
}

func (s *Manager) localManagerActive(node string) bool {
	return s.HA.nodes[node] != nil && !s.Cluster.Expired(s.HA.nodes[node].lastBusy, idleAfter)
}

// runLocalManagers goes by the manager's status, so a resource that has just become "ignored" is
// looked after for one more round.
func (s *Manager) runLocalManagers() {
	for _, sid := range param.SortedKeys(s.HA.services) {
		service := s.HA.services[sid]
		h := s.Cluster.HostNamed(service.node)
		if h.Down || s.HA.suspended(service) || service.state == "freeze" {
			continue
		}
		if node := s.HA.nodes[h.Name]; node != nil && service.active() {
			node.lastBusy = time.Now()
		}
		if v := s.VMs.BySID(sid); v != nil && s.HA.resources[sid] != nil && s.localManagerActive(h.Name) {
			s.reconcile(s.Tasks.SystemJob(h), service, v)
		}
	}
}

// reconcile makes at most one attempt a round, and one at a time.
func (s *Manager) reconcile(j *task.Job, service *serviceState, v *vm.VM) {
	if w := service.worker; w != nil && w.task.Done() && (w.uid != service.uid || w.task.ExitStatus == task.ErrKilled.Error()) {
		service.worker = nil
	}
	if service.worker == nil {
		if service.state == "error" || service.state == "recovery" || (service.result != resultPending && service.state != "stopped") {
			return
		}
		if t := s.attempt(j, service, v); t != nil {
			service.worker = &hostTask{service.uid, t}
		}
	}
	if w := service.worker; w == nil || w.task.Done() {
		// A guest that has stopped again since its start task ended did start.
		started := w != nil && w.task.Kind == "qmstart" && (w.task.Outcome() == "ok" || w.task.Outcome() == "warning")
		service.worker = nil
		s.report(service, v, started || service.reached(v))
	}
}

func (service *serviceState) reached(v *vm.VM) bool {
	switch service.state {
	case "started":
		return v.Host.Name == service.node && v.Process != nil
	case "migrate", "relocate":
		return v.Host.Name == service.target
	}
	return v.Process == nil
}

// attempt starts the task that takes the guest towards the service's state, if there is one.
func (s *Manager) attempt(j *task.Job, service *serviceState, v *vm.VM) *task.Task {
	id := strconv.Itoa(v.ID)
	switch {
	case service.reached(v), s.VMs.Local(j, v.ID) == nil:
		return nil
	case service.state == "started":
		return j.Fork("qmstart", id, s.Power.StartTask(v.ID, false))
	case service.state == "migrate", service.state == "relocate" && v.Process == nil:
		return j.Fork("qmigrate", id, s.Migrations.TaskForHA(v.ID, j.HostNamed(service.target)))
	}
	timeout := vm.ShutdownTimeout
	if service.stop != nil {
		timeout = service.stop.timeout
	}
	if timeout == 0 {
		return j.Fork("qmstop", id, s.Power.StopTask(v.ID, false))
	}
	return j.Fork("qmshutdown", id, s.Power.ShutdownTask(v.ID, false, timeout, true))
}

// report answers the manager, unless another attempt is due.
func (s *Manager) report(service *serviceState, v *vm.VM, succeeded bool) {
	switch {
	case succeeded:
		service.result, service.attempts = resultSucceeded, 0
	case service.state == "relocate" && v.Process == nil && service.attempts == 0:
		service.attempts++ // it is down; the next attempt moves it
	case service.state == "started" && service.attempts < param.Atoi(s.HA.withDefaults(service.sid)["max_restart"]):
		service.attempts++
	default:
		service.result, service.attempts = resultFailed, 0
	}
}
