package pvesim

import (
	"strconv"
	"time"
)

// haIdleAfter is how long a host's local manager stays active with nothing to look after.
const haIdleAfter = 10 * time.Minute

// haWorker is a task that a host runs for one state of a service.
type haWorker struct {
	uid  string
	task *task
}

func (s *Server) localManagerActive(node string) bool {
	return s.ha.nodes[node] != nil && !s.lapsed(s.ha.nodes[node].lastBusy, haIdleAfter)
}

// runLocalManagers goes by the manager's status, so a resource that has just become "ignored" is
// looked after for one more round.
func (s *Server) runLocalManagers() {
	for _, sid := range sortedKeys(s.ha.services) {
		service := s.ha.services[sid]
		h := s.hostNamed(service.node)
		if h.Down || s.ha.suspended(service) || service.state == "freeze" {
			continue
		}
		if node := s.ha.nodes[h.Name]; node != nil && service.active() {
			node.lastBusy = time.Now()
		}
		if v := s.guestOf(sid); v != nil && s.ha.resources[sid] != nil && s.localManagerActive(h.Name) {
			s.systemJob(h).tend(service, v)
		}
	}
}

// tend makes at most one attempt a round, and one at a time.
func (j *job) tend(service *haService, v *vm) {
	if w := service.worker; w != nil && w.task.done() && (w.uid != service.uid || w.task.exitStatus == errKilled.Error()) {
		service.worker = nil
	}
	if service.worker == nil {
		if service.state == "error" || service.state == "recovery" || (service.result != haPending && service.state != "stopped") {
			return
		}
		if t := j.attempt(service, v); t != nil {
			service.worker = &haWorker{service.uid, t}
		}
	}
	if w := service.worker; w == nil || w.task.done() {
		// A guest that has stopped again since its start task ended did start.
		started := w != nil && w.task.kind == "qmstart" && (w.task.outcome() == "ok" || w.task.outcome() == "warning")
		service.worker = nil
		j.report(service, v, started || service.reached(v))
	}
}

func (service *haService) reached(v *vm) bool {
	switch service.state {
	case "started":
		return v.host.Name == service.node && v.run != nil
	case "migrate", "relocate":
		return v.host.Name == service.target
	}
	return v.run == nil
}

// attempt starts the task that takes the guest towards the service's state, if there is one.
func (j *job) attempt(service *haService, v *vm) *task {
	id := strconv.Itoa(v.id)
	switch {
	case service.reached(v), j.localVM(v.id) == nil:
		return nil
	case service.state == "started":
		return j.fork("qmstart", id, starting(v.id, false))
	case service.state == "migrate", service.state == "relocate" && v.run == nil:
		m := &migration{target: j.hostNamed(service.target), withLocalDisks: true}
		return j.fork("qmigrate", id, func(j *job) error {
			return j.withVM(v.id, func(v *vm) error { return m.run(j, v) })
		})
	}
	timeout := shutdownTimeout
	if service.stop != nil {
		timeout = service.stop.timeout
	}
	if timeout == 0 {
		return j.fork("qmstop", id, stopping(v.id, false))
	}
	return j.fork("qmshutdown", id, func(j *job) error { return j.halt(v.id, false, j.askToShutDown(timeout, true)) })
}

// report answers the manager, unless another attempt is due.
func (j *job) report(service *haService, v *vm, succeeded bool) {
	switch {
	case succeeded:
		service.result, service.attempts = haSucceeded, 0
	case service.state == "relocate" && v.run == nil && service.attempts == 0:
		service.attempts++ // it is down; the next attempt moves it
	case service.state == "started" && service.attempts < atoi(j.ha.wanted(service.sid)["max_restart"]):
		service.attempts++
	default:
		service.result, service.attempts = haFailed, 0
	}
}
