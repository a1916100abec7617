package vm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
)

const (
	// sharedVolumeLimit outlasts the minute for which an NFS client remembers that a file is not there.
	sharedVolumeLimit = 90 * time.Second
	// localVolumeTries gives udev the moment that it needs to make a new device's link.
	localVolumeTries = 5
)

// volumeWait paces and bounds the repeats of one step on a host that does not see a volume yet.
type volumeWait struct {
	began    time.Time
	failures int
}

// pause returns nil when the step that failed with missing should be repeated.
func (w *volumeWait) pause(ctx context.Context, missing error, local bool) error {
	if w.failures++; w.failures == 1 {
		w.began = time.Now()
	}
	switch waited := time.Since(w.began); {
	case local && w.failures >= localVolumeTries:
		return missing
	case local:
		return nil
	case waited >= sharedVolumeLimit:
		return problem.New("A host does not see a volume",
			"%w\n\nThat has lasted %.0f s. If the volume exists, the shared storage is slow to show it to every host: look at `pvesm list STORAGE` "+
				"on each, and on NFS add lookupcache=positive to the storage's options. Then apply again.", missing, waited.Seconds())
	default:
		return wait.Sleep(ctx, waited/4) // Each try leaves a failed task in Proxmox's log.
	}
}

// namesLocalVolume tells that an error is about a volume which no other host can have made.
func namesLocalVolume(ctx context.Context, inv *inventory.Inventory, err error, drives []proxmox.Drive) bool {
	listing, listErr := inv.Listing(ctx)
	if listErr != nil {
		return false
	}
	text := err.Error()
	named := func(storage proxmox.Storage) bool {
		// LVM and RBD leave the storage out of a volume's name.
		return strings.Contains(text, fmt.Sprintf("'%s:", storage.Name)) || slices.ContainsFunc(drives, func(d proxmox.Drive) bool {
			name, onIt := strings.CutPrefix(d.Volume(), storage.Name+":")
			return onIt && strings.Contains(text, name)
		})
	}
	var local bool
	for _, storage := range listing.Storages {
		if named(storage) {
			if storage.Shared {
				return false
			}
			local = true
		}
	}
	return local
}
