package proxmox

import "context"

// StorageOwners returns the guest's id for each disk that a host sees on a storage. Without
// Datastore.Allocate, those of other people's guests are silently left out.
func (c *Client) StorageOwners(ctx context.Context, host, storage string) (ids []int, err error) {
	var rows []struct {
		Content Text
		VMID    Int
	}
	err = c.Get(ctx, Path("nodes", host, "storage", storage, "content"), nil, &rows)
	for _, row := range rows {
		if row.VMID != 0 && (row.Content == "images" || row.Content == "rootdir" || row.Content == "backup") {
			ids = append(ids, int(row.VMID))
		}
	}
	return ids, err
}
