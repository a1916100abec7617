// Package gate decides whether a node may go down now. It sends no request and reads no clock:
// package rollout gathers the snapshot and acts on the verdict.
package gate

import "time"

// Request asks to take one node down.
type Request struct {
	Name         string
	ControlPlane bool
	// Returns is true for a restart, a rebuild or a replacement, and false for a removal.
	Returns bool
	// MaxUnavailable is how many workers may be down, or 0 for any number.
	MaxUnavailable int
	// CheckHealth makes the verdict depend on the other nodes.
	CheckHealth bool
	// WithoutAPI lets it go on while the API server is away, as in a teardown or a forced removal.
	WithoutAPI bool
	// Draining is set when a node that was let in only to resume its roll has to go down again.
	Draining bool
	// BlocksCreates tells that Terraform creates no successor until this call has returned.
	BlocksCreates bool
}

// NeedsLease tells whether other runs have to be kept out. Workers that leave for good need no turns among runs.
func (r Request) NeedsLease() bool { return r.CheckHealth || r.ControlPlane }

// Snapshot is the cluster, and what this run is doing to it.
type Snapshot struct {
	Lease Lease
	// Nodes is what Proxmox alone shows while the Lease is unknown.
	Nodes []Node
	// Replacements are the successors of replaced nodes, which have yet to be created.
	Replacements []Replacement

	// Active are the requests that have been let in, and Waiting the rest.
	Active, Waiting []Request
	// Starting tells that a node is being created or started.
	Starting bool
	// Failed is the first node whose roll failed.
	Failed string
	// FreeSlot tells that the waiting calls leave Terraform a slot for another.
	FreeSlot bool
}

// Lease says who may take nodes down.
type Lease int

const (
	// LeaseUnknown tells that the API server does not answer. It is the zero value, so that a snapshot fails closed.
	LeaseUnknown Lease = iota
	// LeaseOurs tells that this run has just written it.
	LeaseOurs
	// LeaseTaken tells that another run holds it.
	LeaseTaken
	// LeaseNone tells that there can be none: there is no Kubernetes access, or it may not write Leases.
	LeaseNone
)

// Node is one of the cluster's nodes.
type Node struct {
	Name         string
	ControlPlane bool
	// WhyDown says why it is down, and is empty when it is up.
	WhyDown string
	// Off tells that its VM is provably powered off, and MidRoll that its roll is unfinished.
	Off, MidRoll bool
	// OnlyTainted tells that it works, but takes no pods because of a start-up taint.
	OnlyTainted bool
	// DrainedElsewhere tells that another run is draining it.
	DrainedElsewhere bool
	// BackBy is until when it may still be coming up by itself.
	BackBy time.Time
	Call   Call
}

// Replacement stands for a replaced node until its successor exists.
type Replacement struct {
	Name         string
	ControlPlane bool
	Call         Call
}

// Call is what is known of Terraform's call for a node in this run.
type Call int

const (
	// NoCall tells that nothing shows that one will come, or that it is over.
	NoCall Call = iota
	// CallDue tells that every plan has one, as for a stopped VM, an unfinished roll or a replacement. It needs a slot.
	CallDue
	// CallBegun tells that it has a slot.
	CallBegun
)

// Comes tells whether the call can be waited for.
func (c Call) Comes(freeSlot bool) bool { return c == CallBegun || c == CallDue && freeSlot }
