//go:build !linux

package openssh

// isolated has nothing to do here: only on Linux does Installed let root run sshd.
func (s *Server) isolated(start func() error) error { return start() }
