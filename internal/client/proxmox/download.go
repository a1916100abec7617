package proxmox

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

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
