package node

import (
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/rollout"
)

// maxRollWait bounds how long other nodes wait for one whose own call is not running.
const maxRollWait = 10 * time.Minute

// rollMark is the part of the mark that tells of a roll under way. It holds all that is needed to
// bring the node back, so that any later call can, without the node's configuration.
type rollMark struct {
	Kind rollKind
	// Down tells that the node has been drained and is to leave the run that Host and PID name.
	Down      bool
	Host      string
	PID       int64
	Departure rollout.PriorState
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

func (r rollMark) until() time.Time { return time.Unix(r.Since+r.WaitSeconds, 0) }

func (r rollMark) sameRun(m *Machine, power proxmox.Power) bool {
	return power.Running && m.at.Host == r.Host && int64(power.PID) == r.PID
}

func (r rollMark) old() []string { return nonEmpty(strings.Split(r.Old, ",")...) }

func (m *Machine) roll() rollMark {
	if m.mark == nil {
		return rollMark{}
	}
	return m.mark.Roll
}

// swapped tells whether a rebuild's new disks are in place.
func (m *Machine) swapped() bool {
	r := m.roll()
	return r.Swapped || r.Old != "" && !slices.ContainsFunc(m.config.Current.Drives(), func(d proxmox.Drive) bool {
		return slices.Contains(r.old(), d.Volume())
	})
}

// built names what the boot disk was last rebuilt from.
func (m *Machine) built() string {
	if m.swapped() {
		return m.mark.Roll.Target
	}
	return valueOr(m.mark, mark{}).Built
}
