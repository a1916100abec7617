package pvesim

import (
	"cmp"
	"slices"
	"time"

	"terraform-provider-pve/internal/pvesim/hasim"
)

// DefaultHADelay stands for the ten seconds between two rounds of Proxmox's HA services.
const DefaultHADelay = 300 * time.Millisecond

// haNode is what the manager knows of a host.
type haNode struct {
	missed   int       // rounds since it was last seen
	stamp    time.Time // of its local manager's last round
	lastBusy time.Time // when that last had a service to look after
}

func (ha *haState) online(node string) bool {
	return ha.nodes[node] != nil && ha.nodes[node].missed == 0
}

// fenceable spares a host that is back by the next round.
func (ha *haState) fenceable(node string) bool {
	return ha.nodes[node] != nil && ha.nodes[node].missed > 1
}

// wakeHA starts the rounds, which Proxmox does not make before there is a resource.
func (s *Server) wakeHA() {
	if !s.ha.awake {
		s.ha.awake = true
		s.scheduleHA()
	}
}

func (s *Server) scheduleHA() {
	delay := cmp.Or(s.options.HADelay, DefaultHADelay)
	s.later(delay, func() {
		// A request is never taken in the moment after it was made, where clients look first.
		s.haRound(time.Now().Add(-delay / 2))
		s.scheduleHA()
	})
}

// StepHA makes one round of the HA services now. With a long HADelay, it lets a test set their pace.
func (s *Server) StepHA() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.ha.inRound {
		if _, err := s.systemJob(nil).block(s.changed, nil); err != nil {
			return
		}
	}
	s.haRound(time.Now())
}

// haRound has the hosts act on what the manager decided a round earlier, and then the manager decide.
func (s *Server) haRound(requestedBy time.Time) {
	if !s.ha.awake || s.ha.inRound || !s.quorate() {
		return
	}
	s.ha.inRound = true // starting a task gives up the mutex
	defer func() {
		s.ha.inRound = false
		s.notify()
	}()
	s.runLocalManagers()
	if !s.quorate() {
		return
	}
	s.watchHosts()
	s.migrateGroups()
	if s.ha.disarmed == "" {
		s.adoptResources()
	}
	s.takeCommands(requestedBy)
	policy := s.ha.policy()
	for changed := true; changed; {
		changed = false
		for _, sid := range sortedKeys(s.ha.services) {
			service := s.ha.services[sid]
			if s.ha.suspended(service) {
				s.ha.suspend(service)
				continue
			}
			before := service.state
			s.advance(service, policy)
			changed = changed || service.state != before
		}
	}
}

func (s *Server) watchHosts() {
	s.ha.stamp = time.Now()
	for _, h := range s.hosts {
		node := s.ha.nodes[h.Name]
		if h.Down {
			if node != nil {
				node.missed++
			}
			continue
		}
		node = cmp.Or(node, &haNode{})
		node.missed, node.stamp, s.ha.nodes[h.Name] = 0, s.ha.stamp, node
		if s.ha.master == nil || s.ha.master.Down {
			s.ha.master = h
		}
	}
}

func (s *Server) adoptResources() {
	for sid := range s.ha.services {
		if !s.ha.manages(sid) {
			delete(s.ha.services, sid)
		}
	}
	for sid := range s.ha.resources {
		if v := s.guestOf(sid); v != nil && s.ha.manages(sid) && s.ha.services[sid] == nil {
			service := &haService{sid: sid, node: v.host.Name}
			if service.become("request_stop"); s.ha.wanted(sid)["state"] == "started" {
				service.become("request_start")
			}
			s.ha.services[sid] = service
			// A host that went down before the first round is fenced all the same.
			s.ha.nodes[service.node] = cmp.Or(s.ha.nodes[service.node], &haNode{missed: 1})
		}
	}
}

// takeCommands drops what cannot be done. Proxmox says so only in its system log.
func (s *Server) takeCommands(requestedBy time.Time) {
	for len(s.ha.commands) > 0 && !s.ha.commands[0].queued.After(requestedBy) {
		command := s.ha.commands[0]
		s.ha.commands = s.ha.commands[1:]
		switch service := s.ha.services[command.sid]; {
		case command.verb == "disarm":
			s.ha.disarmed = cmp.Or(s.ha.disarmed, command.mode)
		case command.verb == "arm":
			s.arm()
		case service == nil:
		case command.verb == "stop":
			service.command = &command
		case s.ha.online(command.target) && command.target != service.node && len(s.ha.blockers(command.sid, command.target)) == 0:
			for _, sid := range append(s.ha.companions(command.sid), command.sid) {
				s.ha.services[sid].command = &command
			}
		}
	}
}

func (s *Server) selectNode(service *haService, policy hasim.Policy, preference hasim.Preference) string {
	offline := func(node string) bool { return !s.ha.online(node) }
	uses := map[string][]string{}
	for _, v := range s.vms {
		// Release 9 also counts the running guests that are not under HA.
		if s.release >= 9 && v.run != nil && s.ha.services[v.sid()] == nil {
			uses[v.sid()] = []string{v.host.Name}
		}
	}
	for sid, other := range s.ha.services {
		if other.active() {
			uses[sid] = slices.DeleteFunc([]string{other.node, other.target}, offline)
		}
	}
	return policy.Select(hasim.Request{
		SID: service.sid, Node: service.node, Failback: s.ha.failsBack(service.sid), Preference: preference,
		Tried: service.failedNodes, Online: slices.DeleteFunc(sortedKeys(s.ha.nodes), offline), Uses: uses,
	})
}
