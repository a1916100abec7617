package pvesim

import "terraform-provider-pve/internal/pvesim/param"

const (
	haDisarmPath = haPath + "/status/disarm-ha"
	haArmPath    = haPath + "/status/arm-ha"
)

func haArmingRoutes() []route {
	queueing := func(verb string) func(*call) (any, error) {
		return func(c *call) (any, error) {
			c.queueHA(haCommand{verb: verb, mode: c.text("resource-mode")})
			return nil, nil
		}
	}
	return []route{
		{"POST " + haDisarmPath, param.Set{"resource-mode": param.Enum("freeze", "ignore").Required()}, haWrite, queueing("disarm")},
		{"POST " + haArmPath, nil, haWrite, queueing("arm")},
	}
}

// isArming is true of the paths that release 8 lacks.
func isArming(path string) bool { return path == haDisarmPath || path == haArmPath }

// arm looks where the guests are that were moved while HA ignored them.
func (s *Server) arm() {
	for sid, service := range s.ha.services {
		if v := s.guestOf(sid); v != nil && s.ha.disarmed == "ignore" {
			service.node = v.host.Name
		}
	}
	s.ha.disarmed = ""
}

// suspended is true of a service that a disarmed HA leaves alone. A move or a recovery ends first.
func (ha *haState) suspended(service *haService) bool {
	return ha.disarmed != "" && service.state != "migrate" && service.state != "relocate" && service.state != "recovery"
}

// suspend drops the service's waiting command, and freezes it if that is the mode.
func (ha *haState) suspend(service *haService) {
	if service.command = nil; ha.disarmed == "freeze" && service.state != "freeze" && service.state != "error" {
		service.become("freeze")
	}
}
