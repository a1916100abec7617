package proxmox

import (
	"context"
	"net/url"
	"strconv"
)

// VMHAState is what the HA manager is doing with a VM, which lags behind what it has been asked
// for. It is empty for a VM that HA leaves alone: one without an entry, or whose entry is ignored.
type VMHAState string

// The states that callers tell apart. In any other, the manager is in the middle of something.
const (
	VMHAStarted  VMHAState = "started"
	VMHAStopping VMHAState = "request_stop"
	VMHAStopped  VMHAState = "stopped" // also of an entry that is disabled
	VMHAError    VMHAState = "error"
	// VMHAFrozen is a VM that HA neither starts nor stops, while HA is disarmed or its host's part of it restarts.
	VMHAFrozen VMHAState = "freeze"
	// VMHAQueued is an entry that the manager has not seen yet.
	VMHAQueued VMHAState = "queued"
)

// Managed tells that starting, stopping and migrating only queue a request.
func (s VMHAState) Managed() bool { return s != "" }

// Moving tells that the VM is on its way to another host.
func (s VMHAState) Moving() bool {
	return s == "migrate" || s == "relocate" || s == "request_start_balance"
}

// Starts tells that HA starts the VM if it is off, or may once it has found it a host.
func (s VMHAState) Starts() bool {
	return s == VMHAStarted || s == "request_start" || s == "fence" || s == "recovery" || s.Moving()
}

type vmHARow struct {
	Managed Bool
	State   VMHAState
}

func (r vmHARow) state() VMHAState {
	switch {
	case !bool(r.Managed):
		return ""
	case r.State == "":
		return VMHAQueued
	}
	return r.State
}

// DisableVMHA is the only way out of the error state. HA then stops the VM.
func (c *Client) DisableVMHA(ctx context.Context, id int) error {
	return c.Put(ctx, Path("cluster", "ha", "resources", HAServiceID(id)), url.Values{"state": {"disabled"}}, nil)
}

// HAStartQueued tells whether a VM that HA has stopped is asked to run again, which its state shows
// only from the manager's next round. Without Sys.Audit on /, that is a guess from the VM's tasks.
func (c *Client) HAStartQueued(ctx context.Context, vm VM) (queued, sure bool, err error) {
	var entry struct{ State Text }
	switch err := c.Get(ctx, Path("cluster", "ha", "resources", HAServiceID(vm.ID)), nil, &entry); {
	case err == nil:
		return entry.State == "" || entry.State == "started" || entry.State == "enabled", true, nil
	case Says(err, "no such resource"):
		return false, true, nil
	case !IsForbidden(err):
		return false, false, err
	}
	var newestFirst []struct{ Type Text }
	err = c.Get(ctx, Path("nodes", vm.Host, "tasks"), url.Values{"vmid": {strconv.Itoa(vm.ID)}, "source": {"all"}}, &newestFirst)
	for _, task := range newestFirst {
		switch task.Type {
		case "hastart":
			return true, false, nil
		case "hastop", "qmstart", "qmshutdown", "qmstop":
			return false, false, nil
		}
	}
	return false, false, err
}
