package proxmox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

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

// IsStorageUnknown tells that the cluster has no storage of that name.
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
