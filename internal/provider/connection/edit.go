package connection

// NoteEdit is for a refresh, and for the plan of a resource that is to exist. A destroy does both
// in an earlier pass, with another provider process, and then only plans deletes.
func (s *Set) NoteEdit() {
	if s != nil {
		s.edit.Store(true)
	}
}

// Editing tells the plan of a delete that it belongs to an edit of the configuration, and not to a destroy.
// Terraform 1.11 plans the delete before it refreshes that resource, so without a report it can
// tell only from another resource of this provider, such as one that the node depends on.
func (s *Set) Editing() bool { return s != nil && s.edit.Load() || s.Reporting() }
