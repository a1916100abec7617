package mark

import (
	"strings"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// RollKind says how a roll takes a node down: a reboot keeps its boot disk, and a rebuild replaces it.
type RollKind string

const (
	Reboot  RollKind = "reboot"
	Rebuild RollKind = "rebuild"
)

// Roll records a roll that is under way. A roll takes one node out of service, restarts or rebuilds it, and brings
// it back. The mark holds all that the last step needs, so any later run can finish a roll without the node's
// configuration.
type Roll struct {
	Kind RollKind
	// Drained tells that the node has been drained, and that the QEMU process named by Host and PID is to end.
	Drained bool
	Host    string
	PID     int64
	Prior   PriorState
	// Since is when the node was last sent down or started, in Unix seconds. It has WaitSeconds to come back.
	Since, WaitSeconds int64

	// The remaining fields are for a rebuild. Old lists the volumes to replace until the disk is Swapped, and Target
	// is what Node.Built then becomes.
	Old, Target string
	// Version is the new disk's, which the node has not reached until it is back.
	Version string
	Swapped bool
	DiskMiB int64
	// Donor tells that a temporary clone of the template may have to be removed.
	Donor bool
}

// WaitEnds is when the node should be back.
func (r Roll) WaitEnds() time.Time { return time.Unix(r.Since+r.WaitSeconds, 0) }

// SameProcess tells whether the VM still has the QEMU process that the roll is to end.
func (r Roll) SameProcess(host string, power proxmox.Power) bool {
	return power.Running && host == r.Host && int64(power.PID) == r.PID
}

// OldVolumes returns the volumes that a rebuild is to replace.
func (r Roll) OldVolumes() []string {
	return strings.FieldsFunc(r.Old, func(c rune) bool { return c == ',' })
}

// PriorState is what the Node was like before its roll.
type PriorState struct {
	// BootID tells the new boot's Ready condition from the old one's, which outlasts the VM by most of a minute.
	BootID string
	// Cordoned is true if an operator had cordoned it.
	Cordoned bool
	// Taints are the keys of the start-up taints that it had, with spaces between them.
	Taints string
}

// Growth records that the boot disk grew under a running guest, which has to restart to use the space. It is
// written before the resize, since the state may never be saved.
type Growth struct {
	PID, FromMiB int64
}
