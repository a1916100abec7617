package ha

import (
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

// powerTasks gives the bodies of the tasks that start and stop a VM. It is an interface because the API
// calls for the same ask HA first.
type powerTasks interface {
	StartTask(vmid int, skipLock bool) func(*task.Job) error
	StopTask(vmid int, skipLock bool) func(*task.Job) error
	ShutdownTask(vmid int, skipLock bool, seconds int, force bool) func(*task.Job) error
}

// migrationTasks gives the body of the task that moves a VM.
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
	for _, sid := range conf.SortedKeys(s.HA.services) {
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
	case service.state == "started" && service.attempts < conf.Atoi(s.HA.withDefaults(service.sid)["max_restart"]):
		service.attempts++
	default:
		service.result, service.attempts = resultFailed, 0
	}
}
