package pvesim

// MoveConfigFile does what root does by moving a guest's file to another host's folder in /etc/pve/nodes.
func (s *Server) MoveConfigFile(vmid int, host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, to := s.vms[vmid], s.hostNamed(host); v != nil && to != nil {
		v.host = to
	}
}
