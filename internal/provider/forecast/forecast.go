// Package forecast is what a plan says about a cluster's nodes together. Terraform plans each node
// in a call of its own, but one process answers all the calls.
package forecast

import (
	"context"
	"sync"
)

// Report is the span of a plan between the two pve_privilege_report data sources.
type Report interface {
	// Later keeps work for the end of the report, or returns false if none is open.
	Later(key string, work func(context.Context)) bool
}

// Forecast gathers what one run has planned so far.
type Forecast struct {
	report Report

	mu       sync.Mutex
	outdated map[string][]Outdated // by cluster
	policies map[string][]bool     // by cluster: each removal policy's delete_local_volumes
}

// New dials nothing.
func New(report Report) *Forecast {
	return &Forecast{report: report, outdated: map[string][]Outdated{}, policies: map[string][]bool{}}
}

// NotePolicy takes what the configuration now says about the nodes that have left it.
func (f *Forecast) NotePolicy(cluster string, deleteLocalVolumes bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.policies[cluster] = append(f.policies[cluster], deleteLocalVolumes)
}
