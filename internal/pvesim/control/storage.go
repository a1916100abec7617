package control

// DelayVolumes makes a shared storage slow to agree: each other host misses a new volume that many times.
func (s *Controls) DelayVolumes(storage string, looks int) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.VMs.Storages.ByID[storage].LateLooks = looks
}
