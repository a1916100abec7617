package ha

import (
	"crypto/rand"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/proxmox/ha/hasim"
)

// serviceState is a resource as the manager tracks it.
type serviceState struct {
	sid, state, uid string
	node, target    string
	running         bool
	failedNodes     []string
	command         *request // taken, and not yet acted on
	stop            *request // the request behind a request_stop

	// The host's side: its task under way, its attempts so far, and its answer to the present state.
	worker   *hostTask
	attempts int
	result   hostResult
}

type hostResult int

const (
	resultPending hostResult = iota
	resultSucceeded
	resultFailed
)

// setState forgets what belonged to the old state, a waiting command included.
func (service *serviceState) setState(state string) {
	*service = serviceState{
		sid: service.sid, state: state, uid: rand.Text()[:22], node: service.node,
		failedNodes: service.failedNodes, worker: service.worker,
	}
}

func (service *serviceState) move(verb, target string) {
	service.setState(verb)
	service.target = target
}

// continueOn goes on to what the resource asks for, on the given node.
func (service *serviceState) continueOn(node, wanted string) {
	if service.node = node; wanted == "started" {
		service.setState("started")
	} else {
		service.setState("request_stop")
	}
}

func (service *serviceState) active() bool {
	return service.state != "stopped" && service.state != "request_start"
}

// advance is one step of the manager's state machine. Fencing takes no time of its own.
func (s *Manager) advance(service *serviceState, policy hasim.Policy) {
	wanted := s.HA.withDefaults(service.sid)["state"]
	switch service.state {
	case "request_start":
		service.setState("started")
	case "started":
		s.advanceStarted(service, policy)
	case "stopped":
		s.advanceStopped(service, wanted)
	case "freeze":
		service.continueOn(service.node, wanted)
	case "recovery":
		s.recoverService(service, policy, wanted)
	case "error":
		if wanted == "disabled" {
			service.failedNodes = nil
			service.setState("stopped")
		}
	default:
		s.awaitHost(service, wanted)
	}
}

// awaitHost ends a stop, a migration or a relocation.
func (s *Manager) awaitHost(service *serviceState, wanted string) {
	switch stopping := service.state == "request_stop"; {
	case service.result == resultPending:
		if s.HA.fenceable(service.node) {
			service.setState("recovery")
		}
	case stopping && service.result == resultSucceeded:
		service.setState("stopped")
	case stopping:
		service.setState("error")
	case service.result == resultSucceeded:
		service.continueOn(service.target, wanted)
	default:
		service.continueOn(service.node, wanted)
	}
}

// startRequestedMove uses up the waiting command, and tells whether it began a move.
func (s *Manager) startRequestedMove(service *serviceState) bool {
	command := service.command
	if service.command = nil; command == nil || !s.HA.online(command.target) || command.target == service.node {
		return false
	}
	service.move(command.verb, command.target)
	return true
}

func (s *Manager) advanceStopped(service *serviceState, wanted string) {
	if v := s.VMs.BySID(service.sid); v != nil {
		service.node = v.Host.Name
	}
	switch {
	case s.startRequestedMove(service), wanted == "disabled":
	case s.HA.fenceable(service.node):
		service.setState("recovery")
	case wanted == "started":
		service.setState("request_start")
	}
}

func (s *Manager) advanceStarted(service *serviceState, policy hasim.Policy) {
	switch command := service.command; {
	case s.HA.fenceable(service.node):
		service.setState("recovery")
	case !s.HA.online(service.node):
	case s.HA.withDefaults(service.sid)["state"] != "started":
		service.setState("request_stop")
	case command != nil && command.verb == "stop":
		service.setState("request_stop")
		service.stop, s.HA.resources[service.sid]["state"] = command, "stopped"
	case !s.startRequestedMove(service):
		s.keepRunning(service, policy)
	}
}

// keepRunning moves a service that failed to start, or that the rules want elsewhere.
func (s *Manager) keepRunning(service *serviceState, policy hasim.Policy) {
	preference := hasim.Stay
	switch service.result {
	case resultPending:
	case resultSucceeded:
		service.running, service.failedNodes = true, nil
	case resultFailed:
		service.running, service.failedNodes, preference = false, append(service.failedNodes, service.node), hasim.TryNext
		if len(service.failedNodes) > param.Atoi(s.HA.withDefaults(service.sid)["max_relocate"]) {
			service.setState("error")
			return
		}
	}
	service.result = resultPending
	if node := s.selectNode(service, policy, preference); node != "" && node != service.node {
		service.move("migrate", node)
	}
}

// recoverService moves only the config file: a local disk stays behind, and the start then fails.
func (s *Manager) recoverService(service *serviceState, policy hasim.Policy, wanted string) {
	node, v := s.selectNode(service, policy, hasim.BestScore), s.VMs.BySID(service.sid)
	if node == "" || v == nil {
		if wanted == "disabled" {
			service.failedNodes = nil
			service.setState("stopped")
		}
		return
	}
	if v.Host.Name == service.node { // else a migration ended just before the host did
		v.Host = s.Cluster.HostNamed(node)
	}
	if v.Config["lock"] != "create" {
		delete(v.Config, "lock")
	}
	service.continueOn(v.Host.Name, wanted)
}
