package connection

// PlanPool notes that this plan creates the pool. Terraform plans a resource after those that it
// refers to, so a VM that names the pool by reference finds the note.
func (s *Set) PlanPool(name string) {
	if s != nil {
		s.plannedPools.Store(name, true)
	}
}

// PoolPlanned reports whether this plan creates the pool, which then counts as there.
func (s *Set) PoolPlanned(name string) bool {
	if s == nil {
		return false
	}
	_, planned := s.plannedPools.Load(name)
	return planned
}
