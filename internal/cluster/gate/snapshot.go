// Package gate decides whether a node may go down now. Decide is a pure function from a
// Snapshot and a Request (snapshot.go) to a Verdict (decide.go). Package queue gathers the snapshot and acts.
//
// The rules, in the order in which Decide applies them:
//
//  1. One control plane goes at a time, or up to MaxUnavailable workers, and never both.
//  2. A run needs the Lease, unless it only removes workers or can have none (LeaseNone). While the API server is
//     away, only a node that is down already may go, or a request WithoutAPI.
//  3. A node that is already down skips the rules below, since it costs no capacity.
//  4. Once one node's roll has failed, no other begins.
//  5. Other nodes that are down or missing block it. It waits if they may come back, and is refused if not.
//  6. Control planes are rolled before workers, and removed after them.
//
// Rules 3 to 5 hold only for a request with CheckHealth.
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
	// BlocksCreates is true if Terraform creates no successor until this call has returned.
	BlocksCreates bool
}

// NeedsLease reports whether other runs have to be kept out. Any number of runs may remove workers for good at once.
func (r Request) NeedsLease() bool { return r.CheckHealth || r.ControlPlane }

// Snapshot is the cluster, and what this run is doing to it.
type Snapshot struct {
	Lease Lease
	// Nodes is what Proxmox alone shows while the Lease is unknown.
	Nodes []Node
	// Replacements have yet to be created.
	Replacements []Replacement

	// Active are the requests that have been let in, and Waiting the rest.
	Active, Waiting []Request
	// Starting is true if a node is being created or started.
	Starting bool
	// Failed is the first node whose roll failed.
	Failed string
	// FreeSlot is true if Terraform can begin another call. It runs only so many at once, and each waiting call takes a slot.
	FreeSlot bool
}

// Lease says who may take nodes down.
type Lease int

const (
	// LeaseUnknown means that the API server does not answer. It is the zero value, so that a snapshot fails closed.
	LeaseUnknown Lease = iota
	// LeaseOurs means that this run has just written it.
	LeaseOurs
	// LeaseTaken means that another run holds it.
	LeaseTaken
	// LeaseNone means that there can be none: there is no Kubernetes access, or it may not write Leases.
	LeaseNone
)

type Node struct {
	Name         string
	ControlPlane bool
	// WhyDown says why it is down, and is empty when it is up.
	WhyDown string
	// Off is true if its VM is provably powered off, and MidRoll if its roll is unfinished.
	Off, MidRoll bool
	// OnlyTainted is true if it works, but takes no pods because of a start-up taint.
	OnlyTainted bool
	// DrainedElsewhere is true if another run is draining it.
	DrainedElsewhere bool
	// BackBy is until when it may still be coming up by itself.
	BackBy time.Time
	Call   Call
}

// Replacement is a node that has yet to be created in place of one that was destroyed.
type Replacement struct {
	Name         string
	ControlPlane bool
	Call         Call
}

// ReplacementLeasePrefix begins the name of the Lease that records a Replacement.
const ReplacementLeasePrefix = "terraform-provider-pve-awaited-"

// Call is what is known of Terraform's call for a node in this run.
type Call int

const (
	// NoCall means that nothing shows that one will come, or that it is over.
	NoCall Call = iota
	// CallDue means that the node is sure to differ from its configuration, as a stopped VM, an unfinished roll or a
	// missing replacement does. So Terraform will call for it once it has a slot, unless -target leaves it out.
	CallDue
	// CallBegun means that it has a slot.
	CallBegun
)

// Comes reports whether the call can be waited for.
func (c Call) Comes(freeSlot bool) bool { return c == CallBegun || c == CallDue && freeSlot }
