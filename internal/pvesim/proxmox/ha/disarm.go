package ha

import "strings"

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
