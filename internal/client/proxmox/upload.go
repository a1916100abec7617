package proxmox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"

	"terraform-provider-pve/internal/base/problem"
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
