package connection

import (
	"context"
	"maps"
	"slices"
)

// Later keeps some work for the end of the report, when every node has been planned. Of the calls
// with one key, the last counts. It returns false, and keeps nothing, if no report is open.
func (s *Set) Later(key string, work func(context.Context)) bool {
	if s == nil {
		return false
	}
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	if s.report.open == 0 {
		return false
	}
	if s.report.later == nil {
		s.report.later = map[string]func(context.Context){}
	}
	s.report.later[key] = work
	return true
}

// RunLater does the work that Later kept. It comes before EndReport.
func (s *Set) RunLater(ctx context.Context) {
	if s == nil {
		return
	}
	s.report.mu.Lock()
	later := s.report.later
	s.report.later = nil
	s.report.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(later)) {
		later[key](ctx)
	}
}
