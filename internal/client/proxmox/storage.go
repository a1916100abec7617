package proxmox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"path"
)

// SnippetDirs returns where each file storage keeps snippets on a host, by storage name.
func (c *Client) SnippetDirs(ctx context.Context) (map[string]string, error) {
	var rows []struct {
		Storage     Text
		Path        string
		ContentDirs string `json:"content-dirs"`
	}
	if err := c.Get(ctx, Path("storage"), nil, &rows); err != nil {
		return nil, err
	}
	dirs := map[string]string{}
	for _, row := range rows {
		name := string(row.Storage)
		root := cmp.Or(row.Path, "/mnt/pve/"+name)
		dirs[name] = path.Join(root, cmp.Or(ParseProperties(row.ContentDirs).Get("snippets"), "snippets"))
	}
	return dirs, nil
}

// ImportVolume names the volume that UploadImport makes.
func ImportVolume(storage, filename string) string { return storage + ":import/" + filename }

// UploadImport stores a small disk image for import, over any file of that name.
func (c *Client) UploadImport(ctx context.Context, host, storage, filename string, image []byte) error {
	sum := sha256.Sum256(image)
	return c.Upload(ctx, host, storage, "import", filename, int64(len(image)), hex.EncodeToString(sum[:]), opener(image))
}

func opener(content []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
}

// DeleteVolume succeeds for a volume that is not there.
func (c *Client) DeleteVolume(ctx context.Context, host, storage, volume string) error {
	// With a delay Proxmox answers when the task has ended, which saves polling it.
	return c.Task(ctx, http.MethodDelete, Path("nodes", host, "storage", storage, "content", volume), url.Values{"delay": {"1"}})
}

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
