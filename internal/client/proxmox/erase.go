package proxmox

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/wait"
)

const deleteAttempts = 3

// EraseImport gets the secrets of an upload off a host. If it cannot delete the file, which takes
// Datastore.Allocate, it overwrites it with zeros and reports that. Only with an error may they be left.
func (c *Client) EraseImport(ctx context.Context, host, storage, filename string) (blanked bool, err error) {
	volume, attempts := ImportVolume(storage, filename), 0
	err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := c.DeleteVolume(ctx, host, storage, volume)
		if attempts++; err != nil && attempts < deleteAttempts && !IsForbidden(err) && !IsHostDown(err) {
			return false, nil
		}
		return true, err
	})
	if err == nil || IsHostDown(err) {
		return false, err
	}
	if err = c.blankImport(ctx, host, storage, filename); err == nil {
		return true, nil
	}
	if failedWith(err, "does not support 'import' content") { // Its listing then hides the file.
		return false, err
	}
	// Whatever stops the zeros may have stopped the upload itself.
	if volumes, listErr := c.StorageFiles(ctx, host, storage, "import"); listErr == nil && !slices.Contains(volumes, volume) {
		return false, nil
	}
	return false, err
}

func (c *Client) blankImport(ctx context.Context, host, storage, filename string) error {
	sector := make([]byte, 512)
	r, err := uploadRequest(host, storage, "import", filename, int64(len(sector)), "", opener(sector))
	if err != nil {
		return err
	}
	return c.run(ctx, r)
}

// IsStorageUnknown tells that the cluster has no storage of that name.
func IsStorageUnknown(err error, name string) bool {
	return failedWith(err, "storage '"+name+"' does not exist")
}
