package proxmox

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type Snapshot struct {
	Name, Parent, Description string
	// Time is when it was begun, in Unix seconds.
	Time int64
	// Incomplete tells that it is being made or deleted, or that either was cut off.
	Incomplete bool
	// HalfMade tells that it is the making that has not ended, so that some disks may lack the snapshot.
	HalfMade bool
}

// Snapshots returns a VM's snapshots, in no order.
func (c *Client) Snapshots(ctx context.Context, vm VM) ([]Snapshot, error) {
	var rows []struct {
		Name, Parent, Description, Snapstate Text
		Snaptime                             Int
	}
	err := c.Get(ctx, vm.path("snapshot"), nil, &rows)
	var snapshots []Snapshot
	for _, row := range rows {
		if row.Name != "current" {
			snapshots = append(snapshots, Snapshot{string(row.Name), string(row.Parent), string(row.Description), int64(row.Snaptime), row.Snapstate != "", row.Snapstate == "prepare"})
		}
	}
	return snapshots, err
}

// SnapshotSettings returns the configuration that a rollback would restore.
func (c *Client) SnapshotSettings(ctx context.Context, vm VM, name string) (Settings, error) {
	var values map[string]Text
	err := c.Get(ctx, vm.path("config"), url.Values{"snapshot": {name}}, &values)
	return settingsOf(values), err
}

// CanSnapshot tells whether every attached disk can take a snapshot.
func (c *Client) CanSnapshot(ctx context.Context, vm VM) (bool, error) {
	var reply struct{ HasFeature Bool }
	err := c.Get(ctx, vm.path("feature"), url.Values{"feature": {"snapshot"}}, &reply)
	return bool(reply.HasFeature), err
}

// TakeSnapshot saves a VM's disks and configuration, and not its memory.
func (c *Client) TakeSnapshot(ctx context.Context, vm VM, name, description string) error {
	return c.Task(ctx, http.MethodPost, vm.path("snapshot"), url.Values{"snapname": {name}, "description": {description}})
}

func (c *Client) DescribeSnapshot(ctx context.Context, vm VM, name, description string) error {
	return c.Put(ctx, vm.path("snapshot", name, "config"), url.Values{"description": {description}}, nil)
}

// DeleteSnapshot fails for a snapshot that is not there. It forces the deletion of a half-made one,
// as Proxmox's own cleanup does: otherwise the first disk that lacks it would leave the VM locked.
func (c *Client) DeleteSnapshot(ctx context.Context, vm VM, snapshot Snapshot) error {
	params := url.Values{}
	if snapshot.HalfMade {
		params.Set("force", "1")
	}
	return c.Task(ctx, http.MethodDelete, vm.path("snapshot", snapshot.Name), params)
}

// LastTaskFailure returns how a VM's latest task of a kind failed, or nil if it did not or one still runs.
// Tasks that the VM's lock refused do not count. Without Sys.Audit on the host, only the caller's own are seen.
func (c *Client) LastTaskFailure(ctx context.Context, vm VM, kind string) (*TaskError, error) {
	type task struct {
		UPID, Status Text
		Endtime      Int
	}
	var newestFirst []task
	err := c.Get(ctx, Path("nodes", vm.Host, "tasks"), url.Values{"source": {"all"}, "typefilter": {kind}, "vmid": {strconv.Itoa(vm.ID)}}, &newestFirst)
	if err != nil || slices.ContainsFunc(newestFirst, func(t task) bool { return t.Endtime == 0 }) {
		return nil, err
	}
	for _, t := range newestFirst {
		switch status := string(t.Status); {
		case status == "OK" || strings.HasPrefix(status, "WARNINGS"):
			return nil, nil
		case !strings.Contains(status, "VM is locked ("):
			return &TaskError{UPID: string(t.UPID), ExitStatus: status}, nil
		}
	}
	return nil, nil
}

// Rollback leaves the VM stopped. It restores all of the configuration but the description.
func (c *Client) Rollback(ctx context.Context, vm VM, name string) error {
	return c.Task(ctx, http.MethodPost, vm.path("snapshot", name, "rollback"), nil)
}

// BranchingStorages returns the visible storages that can roll back past a later snapshot. ZFS and
// chains of volumes cannot.
func (c *Client) BranchingStorages(ctx context.Context) (map[string]bool, error) {
	var rows []struct {
		Storage, Type Text
		Chain         Bool `json:"snapshot-as-volume-chain"`
	}
	err := c.Get(ctx, Path("storage"), nil, &rows)
	branching := map[string]bool{}
	for _, row := range rows {
		branching[string(row.Storage)] = !bool(row.Chain) && !slices.Contains([]Text{"zfspool", "zfs", "lvm"}, row.Type)
	}
	return branching, err
}

// Paused tells whether a VM's process lives with its CPUs halted.
func (c *Client) Paused(ctx context.Context, vm VM) (bool, error) {
	var status struct{ QMPStatus Text }
	err := c.Get(ctx, vm.path("status", "current"), nil, &status)
	return status.QMPStatus == "paused", err
}

// Pause halts a VM's CPUs. HA takes no notice.
func (c *Client) Pause(ctx context.Context, vm VM) error {
	return c.Task(ctx, http.MethodPost, vm.path("status", "suspend"), nil)
}

// Resume succeeds for a VM that is not paused.
func (c *Client) Resume(ctx context.Context, vm VM) error {
	err := c.Task(ctx, http.MethodPost, vm.path("status", "resume"), nil)
	if Says(err, "not running") {
		return nil
	}
	return err
}
