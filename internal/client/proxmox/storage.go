package proxmox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// Storage is a storage as one host sees it.
type Storage struct {
	Name, Host, Type  string
	Content           []string
	Shared, Available bool
	TotalMiB, UsedMiB int64
}

// Holds tells whether the storage accepts new content of a type. An iSCSI target lists images, but can make none.
func (s Storage) Holds(content string) bool {
	return slices.Contains(s.Content, content) && !s.onlyLUNs()
}

func (s Storage) onlyLUNs() bool { return s.Type == "iscsi" || s.Type == "iscsidirect" }

// KeepsQcow2 tells whether disks are files that need the qcow2 format to take snapshots.
func (s Storage) KeepsQcow2() bool {
	return slices.Contains([]string{"dir", "nfs", "cifs", "glusterfs"}, s.Type)
}

// CanLink is false for the types that are known to have no linked clones. LINSTOR's is drbd.
func (s Storage) CanLink() bool { return s.Type != "lvm" && s.Type != "drbd" && !s.onlyLUNs() }

// Replicates tells whether Proxmox's replication jobs can copy the storage's disks to other hosts.
func (s Storage) Replicates() bool { return s.Type == "zfspool" && !s.Shared }

// CopyFormat is the format to ask for when a disk is imported or moved to the storage, or empty.
// Unasked, a raw source stays raw, and one raw disk keeps a VM from snapshots on files and on LVM
// with volume chains. LVM without them falls back on raw. Local LVM is left out, since no stopped
// VM can migrate off it with a qcow2 disk.
func (s Storage) CopyFormat() string {
	if s.KeepsQcow2() || s.Type == "lvm" && s.Shared {
		return "qcow2"
	}
	return ""
}

// CloneFormat is CopyFormat for a full clone of the VM that boots from a disk. It never asks for
// qcow2 on LVM, where Proxmox then misnames the cloud-init drive and fails.
func (s Storage) CloneFormat(boot Drive) string {
	if s.KeepsQcow2() && boot.Storage() != s.Name && !boot.IsQcow2() {
		return "qcow2"
	}
	return ""
}

// BlocksOfflineMigration tells whether a disk on the storage keeps its VM from migrating while it is stopped.
func (s Storage) BlocksOfflineMigration(disk Drive) bool {
	return s.Type == "lvm" && !s.Shared && disk.IsQcow2()
}

// CanHold tells whether the storage's type supports a content type at all.
func (s Storage) CanHold(content string) bool {
	if content == "images" {
		return !slices.Contains([]string{"cephfs", "pbs", "esxi"}, s.Type) && !s.onlyLUNs()
	}
	return s.Holds(content) || s.KeepsQcow2() || s.Type == "cephfs" || s.Type == "btrfs"
}

// FileStorage names the storage on a host for files of a content type, or "". It prefers one that
// is ready for the content, then one that only this host can read.
func (l *Listing) FileStorage(host, content string) string {
	rank := func(s Storage) int {
		worse := 0
		for _, flaw := range []bool{!s.Holds(content), s.Shared, s.Name != "local"} {
			if worse *= 2; flaw {
				worse++
			}
		}
		return worse
	}
	usable := slices.DeleteFunc(slices.Clone(l.Storages), func(s Storage) bool {
		return s.Host != host || !s.Available || !s.CanHold(content)
	})
	if len(usable) == 0 {
		return ""
	}
	return slices.MinFunc(usable, func(a, b Storage) int { return rank(a) - rank(b) }).Name
}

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

// Upload streams a file of the given size to a storage and waits until it is in place. Proxmox
// checks it against sha256hex, unless that is empty. open is called again for each new attempt.
func (c *Client) Upload(ctx context.Context, host, storage, content, filename string, size int64, sha256hex string,
	open func() (io.ReadCloser, error),
) error {
	r, err := uploadRequest(host, storage, content, filename, size, sha256hex, open)
	if err != nil {
		return err
	}
	r.leftoverWarning = problem.New("A copy of the upload "+filename+" may be left in /var/tmp",
		"Proxmox failed to start a task for it, and then keeps the file that it received, readable by the host's users. "+
			"Its API cannot delete that. When no upload is running, run on the endpoint's host: rm /var/tmp/pveupload-*")
	return c.run(ctx, r)
}

func uploadRequest(host, storage, content, filename string, size int64, sha256hex string, open func() (io.ReadCloser, error)) (request, error) {
	var framing bytes.Buffer
	parts := multipart.NewWriter(&framing)
	// Proxmox reads the fields in exactly this order.
	err := parts.WriteField("content", content)
	if sha256hex != "" {
		err = errors.Join(err, parts.WriteField("checksum-algorithm", "sha256"), parts.WriteField("checksum", sha256hex))
	}
	_, fileErr := parts.CreateFormFile("filename", filename)
	headLength := framing.Len()
	if err := errors.Join(err, fileErr, parts.Close()); err != nil {
		return request{}, err
	}
	return request{
		method: http.MethodPost,
		path:   Path("nodes", host, "storage", storage, "upload"),
		upload: &uploadBody{
			boundary: parts.Boundary(),
			head:     framing.Bytes()[:headLength],
			tail:     framing.Bytes()[headLength:],
			size:     size,
			open:     open,
		},
	}, nil
}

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

func IsStorageUnknown(err error, name string) bool {
	return failedWith(err, "storage '"+name+"' does not exist")
}

// Download is a request that a host fetch a file. Proxmox writes the URL to the task's log.
type Download struct {
	URL, Content, Filename string
	// Algorithm and Checksum may be empty.
	Algorithm, Checksum string
}

// Download waits until the file is in place. Its error holds no line with a URL, since a
// redirect's may be signed.
func (c *Client) Download(ctx context.Context, host, storage string, d Download) error {
	params := url.Values{"url": {d.URL}, "content": {d.Content}, "filename": {d.Filename}}
	setIfAny(params, "checksum-algorithm", d.Algorithm)
	setIfAny(params, "checksum", d.Checksum)
	err := c.Task(ctx, http.MethodPost, Path("nodes", host, "storage", storage, "download-url"), params)
	if task, ok := errors.AsType[*TaskError](err); ok {
		task.LogTail = slices.DeleteFunc(task.LogTail, func(line string) bool { return strings.Contains(line, "://") || strings.Contains(line, "?") })
	}
	return err
}

// URLSize is the length that a URL's server states to a host, or 0.
func (c *Client) URLSize(ctx context.Context, host, address string) (int64, error) {
	var reply struct{ Size Int }
	err := c.Get(ctx, Path("nodes", host, "query-url-metadata"), url.Values{"url": {address}}, &reply)
	return int64(reply.Size), err
}
