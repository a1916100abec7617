package pvesim

// Unlock does what `qm unlock` does for root on the VM's host.
func (s *Server) Unlock(vmid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.vms[vmid]; v != nil {
		delete(v.config, "lock")
	}
}
