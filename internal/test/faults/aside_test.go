package faults

import (
	"slices"
	"sync"
)

// aside carries faults to the writes that do not pass Proxmox's API: those over SSH, and to Kubernetes.
type aside struct {
	mu     sync.Mutex
	sent   []write
	target write
	kind   kind
}

// begin forgets the writes so far, and has the target, if it is one of ours, meet a fault.
func (a *aside) begin(target write, k kind) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sent, a.target, a.kind = nil, target, k
}

// end returns the writes since begin.
func (a *aside) end() []write {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kind = ""
	return slices.Clone(a.sent)
}

// meet notes a write, and returns the fault that it is to suffer, if any.
func (a *aside) meet(method, route string) kind {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := write{method: method, route: route}
	for slices.Contains(a.sent, w) {
		w.earlier++
	}
	if a.sent = append(a.sent, w); w != a.target {
		return ""
	}
	return a.kind
}
