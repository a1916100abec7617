package proxmox

import (
	"context"
	"net/url"
)

// StorageFiles returns the volume ids of one content type that a host sees on a storage. Snippets
// are silently left out for a caller without Datastore.Allocate.
func (c *Client) StorageFiles(ctx context.Context, host, storage, content string) ([]string, error) {
	var rows []struct{ VolID string }
	err := c.Get(ctx, Path("nodes", host, "storage", storage, "content"), url.Values{"content": {content}}, &rows)
	volumes := make([]string, len(rows))
	for i, row := range rows {
		volumes[i] = row.VolID
	}
	return volumes, err
}
