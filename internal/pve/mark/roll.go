package mark

import (
	"strings"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// Roll is the part of the mark that tells of a roll under way. It holds all that is needed to
// bring the node back, so that any later call can, without the node's configuration.
type Roll struct {
	Kind RollKind
	// Down tells that the node has been drained and is to leave the run that Host and PID name.
	Down  bool
	Host  string
	PID   int64
	Prior PriorState
	// Since is when the node was last sent down or started, in Unix seconds.
	Since, WaitSeconds int64

	// The rest is a rebuild's. Old lists the volumes to replace, and is emptied once Swapped.
	Old, Target string
	// Version is the new disk's, which the node has not reached until it is back.
	Version string
	Swapped bool
	DiskMiB int64
	// Donor tells that a copy of the template may have to be cleared away.
	Donor bool
}

func (r Roll) WaitEnds() time.Time { return time.Unix(r.Since+r.WaitSeconds, 0) }

// SameRun tells whether the VM still has the process that the roll is to end.
func (r Roll) SameRun(host string, power proxmox.Power) bool {
	return power.Running && host == r.Host && int64(power.PID) == r.PID
}

// OldVolumes returns the volumes that a rebuild is to replace.
func (r Roll) OldVolumes() []string {
	return strings.FieldsFunc(r.Old, func(c rune) bool { return c == ',' })
}

// PriorState is what has to be remembered of a Node until its roll is over.
type PriorState struct {
	// BootID tells the next boot's Ready from this one's, which outlasts the VM by most of a minute.
	BootID string
	// Cordoned is true if an operator had cordoned it.
	Cordoned bool
	// Taints are the keys of the start-up taints that it had, with spaces between them.
	Taints string
}

type RollKind string

const (
	Reboot  RollKind = "reboot"
	Rebuild RollKind = "rebuild"
)

// Growth is the part of the mark that tells of a boot disk grown under a running guest, which has to
// restart to use the space. It is written first, since the state that says so may never be saved.
type Growth struct {
	PID, FromMiB int64
}
