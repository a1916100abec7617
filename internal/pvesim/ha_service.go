package pvesim

import (
	"crypto/rand"

	"terraform-provider-pve/internal/pvesim/hasim"
)

// haService is a resource as the manager tracks it.
type haService struct {
	sid, state, uid string
	node, target    string
	running         bool
	failedNodes     []string
	command         *haCommand // taken, and not yet acted on
	stop            *haCommand // the request behind a request_stop

	// The host's side: its task under way, its attempts so far, and its answer to the present state.
	worker   *haWorker
	attempts int
	result   haResult
}

type haResult int

const (
	haPending haResult = iota
	haSucceeded
	haFailed
)

// become forgets what belonged to the old state, a waiting command included.
func (service *haService) become(state string) {
	*service = haService{
		sid: service.sid, state: state, uid: rand.Text()[:22], node: service.node,
		failedNodes: service.failedNodes, worker: service.worker,
	}
}

func (service *haService) move(verb, target string) {
	service.become(verb)
	service.target = target
}

// settle goes on to what the resource asks for, on the given node.
func (service *haService) settle(node, wanted string) {
	if service.node = node; wanted == "started" {
		service.become("started")
	} else {
		service.become("request_stop")
	}
}

func (service *haService) active() bool {
	return service.state != "stopped" && service.state != "request_start"
}

// advance is one step of the manager's state machine. Fencing takes no time of its own.
func (s *Server) advance(service *haService, policy hasim.Policy) {
	wanted := s.ha.wanted(service.sid)["state"]
	switch service.state {
	case "request_start":
		service.become("started")
	case "started":
		s.advanceStarted(service, policy)
	case "stopped":
		s.advanceStopped(service, wanted)
	case "freeze":
		service.settle(service.node, wanted)
	case "recovery":
		s.recoverService(service, policy, wanted)
	case "error":
		if wanted == "disabled" {
			service.failedNodes = nil
			service.become("stopped")
		}
	default:
		s.awaitHost(service, wanted)
	}
}

// awaitHost ends a stop, a migration or a relocation.
func (s *Server) awaitHost(service *haService, wanted string) {
	switch stopping := service.state == "request_stop"; {
	case service.result == haPending:
		if s.ha.fenceable(service.node) {
			service.become("recovery")
		}
	case stopping && service.result == haSucceeded:
		service.become("stopped")
	case stopping:
		service.become("error")
	case service.result == haSucceeded:
		service.settle(service.target, wanted)
	default:
		service.settle(service.node, wanted)
	}
}

// obeyMove uses up the waiting command, and tells whether it began a move.
func (s *Server) obeyMove(service *haService) bool {
	command := service.command
	if service.command = nil; command == nil || !s.ha.online(command.target) || command.target == service.node {
		return false
	}
	service.move(command.verb, command.target)
	return true
}

func (s *Server) advanceStopped(service *haService, wanted string) {
	if v := s.guestOf(service.sid); v != nil {
		service.node = v.host.Name
	}
	switch {
	case s.obeyMove(service), wanted == "disabled":
	case s.ha.fenceable(service.node):
		service.become("recovery")
	case wanted == "started":
		service.become("request_start")
	}
}

func (s *Server) advanceStarted(service *haService, policy hasim.Policy) {
	switch command := service.command; {
	case s.ha.fenceable(service.node):
		service.become("recovery")
	case !s.ha.online(service.node):
	case s.ha.wanted(service.sid)["state"] != "started":
		service.become("request_stop")
	case command != nil && command.verb == "stop":
		service.become("request_stop")
		service.stop, s.ha.resources[service.sid]["state"] = command, "stopped"
	case !s.obeyMove(service):
		s.keepRunning(service, policy)
	}
}

// keepRunning moves a service that failed to start, or that the rules want elsewhere.
func (s *Server) keepRunning(service *haService, policy hasim.Policy) {
	preference := hasim.Stay
	switch service.result {
	case haPending:
	case haSucceeded:
		service.running, service.failedNodes = true, nil
	case haFailed:
		service.running, service.failedNodes, preference = false, append(service.failedNodes, service.node), hasim.TryNext
		if len(service.failedNodes) > atoi(s.ha.wanted(service.sid)["max_relocate"]) {
			service.become("error")
			return
		}
	}
	service.result = haPending
	if node := s.selectNode(service, policy, preference); node != "" && node != service.node {
		service.move("migrate", node)
	}
}

// recoverService moves only the config file: a local disk stays behind, and the start then fails.
func (s *Server) recoverService(service *haService, policy hasim.Policy, wanted string) {
	node, v := s.selectNode(service, policy, hasim.BestScore), s.guestOf(service.sid)
	if node == "" || v == nil {
		if wanted == "disabled" {
			service.failedNodes = nil
			service.become("stopped")
		}
		return
	}
	if v.host.Name == service.node { // else a migration ended just before the host did
		v.host = s.hostNamed(node)
	}
	if v.config["lock"] != "create" {
		delete(v.config, "lock")
	}
	service.settle(v.host.Name, wanted)
}
