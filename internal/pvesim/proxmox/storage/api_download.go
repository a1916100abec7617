package storage

import (
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

func (s *handlers) downloadRoutes() []api.Route {
	address := param.Set{"url": param.Match(`https?://.*`).Required(), "verify-certificates": param.Bool}
	return []api.Route{
		api.On("GET "+api.NodePath+"/query-url-metadata", address, mayAccessNetwork, api.Finding(remoteParam, queryURL)),
		api.On("POST "+api.StoragePath+"/download-url", address.With(newFileParams, param.Set{"compression": param.String}),
			api.AllOf(api.Needs("/storage/{storage}", "Datastore.AllocateTemplate"), mayAccessNetwork), api.Finding(s.enabledStorage, s.downloadURL)),
	}
}

func mayAccessNetwork(c *api.Call) error {
	if c.May("/", "Sys.Audit") && c.May("/", "Sys.Modify") || c.May("/nodes/"+c.Text("node"), "Sys.AccessNetwork") {
		return nil
	}
	return reply.Forbidden()
}

func remoteParam(c *api.Call) (remote, error) {
	address, err := url.Parse(c.Text("url"))
	if err != nil {
		return remote{}, reply.Fail("invalid server response: '400 URL must be absolute'")
	}
	return remote{address, c.Text("verify-certificates") != "0"}, nil
}

func queryURL(c *api.Call, from remote) (any, error) {
	o := reply.Object{"filename": path.Base(from.Path), "mimetype": "application/octet-stream", "size": placeholderSize}
	if !from.onLoopback() {
		return o, nil
	}
	var answer http.Response
	var err error
	c.Unlocked(func() {
		var head *http.Response
		if head, err = from.request(c.Context, http.MethodHead); err == nil {
			answer, err = *head, head.Body.Close()
		}
	})
	switch {
	case err != nil:
		return nil, reply.Fail("invalid server response: '500 Can't connect to %s'", from.Host)
	case answer.StatusCode != http.StatusOK:
		return nil, reply.Fail("invalid server response: '%s'", answer.Status)
	}
	_, disposition, _ := mime.ParseMediaType(answer.Header.Get("Content-Disposition"))
	mediaType, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	o = reply.Object{"filename": cmp.Or(disposition["filename"], path.Base(from.Path))}
	if reply.SetText(o, "mimetype", mediaType); answer.ContentLength > 0 {
		o["size"] = answer.ContentLength
	}
	return o, nil
}

func (s *handlers) downloadURL(c *api.Call, st *Storage) (any, error) {
	switch {
	case !st.FileBased:
		return nil, reply.Fail("can't upload to storage type '%s', not a file based storage!", st.Kind)
	case !st.Holds(c.Text("content")):
		return nil, reply.Fail("storage '%s' is not configured for content-type '%s'", st.ID, c.Text("content"))
	}
	ref, err := s.uploadTarget(c)
	from, badURL := remoteParam(c)
	if err = reply.FirstError(err, badURL); err != nil {
		return nil, err
	}
	d := download{from, ref, c.Text("checksum-algorithm"), c.Text("checksum"), c.Text("compression")}
	return c.Fork("download", ref.FileName(), d.run).UPID, nil
}

type download struct {
	from                             remote
	to                               Volume
	algorithm, checksum, compression string
}

func (d download) run(j *task.Job) error {
	switch {
	case d.compression != "" && d.to.Content != "iso":
		return reply.Fail("decompression not supported for %s", d.to.Content)
	case d.compression != "" && decompressors[d.compression] == nil:
		return reply.Fail("no decompression method found")
	}
	j.Log("downloading %s to %s", d.from.URL, d.to.Path())
	target := j.Host.LocalPath(d.to.Path())
	if _, err := os.Stat(target); err == nil {
		return d.checkExisting(target)
	}
	if err := j.Work(); err != nil {
		return err
	}
	received, err := os.CreateTemp(j.TempDir, "download-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(received.Name()) }()
	if d.from.onLoopback() {
		j.Unlocked(func() { err = d.receive(j.Context, received) })
	} else {
		j.Log("pvesim dials only loopback: this is a stand-in image, and its checksum is not checked")
		err = writePlaceholder(received, d.from)
	}
	if err = errors.Join(err, received.Close()); err != nil {
		return err
	}
	if d.to.Format == "qcow2" && ReadImage(received.Name(), "qcow2") == nil {
		return reply.Fail("failed to verify file: qemu-img: Could not open '%s.tmp_dwnl.%d': Image is not in qcow2 format", d.to.Path(), j.NextPID())
	}
	d.to.noteMade(j.Host)
	return linkOrCopy(received.Name(), target)
}

func (d download) checkExisting(file string) error {
	if d.algorithm == "" {
		return reply.Fail("refusing to override existing file '%s'", d.to.Path())
	}
	if err := verifyChecksum(file, d.algorithm, d.checksum); err != nil && d.from.onLoopback() {
		return reply.Fail("%v, aborting", err)
	}
	return nil
}

type remote struct {
	*url.URL
	verify bool
}

// loopbackAddress resolves no name, so that not even a DNS query leaves the machine.
func loopbackAddress(host string) (string, bool) {
	if host == "localhost" {
		return "127.0.0.1", true
	}
	address, err := netip.ParseAddr(host)
	return host, err == nil && address.IsLoopback()
}

func (r remote) onLoopback() bool {
	_, ok := loopbackAddress(r.Hostname())
	return ok
}

func (r remote) request(ctx context.Context, method string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.String(), nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: !r.verify},
		// A redirect may lead anywhere.
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			host, ok := loopbackAddress(host)
			if !ok {
				return nil, errors.New("pvesim dials only loopback")
			}
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
		},
	}}
	return client.Do(request)
}

// Proxmox also has lzo.
var decompressors = map[string]func(io.Reader) (io.Reader, error){
	"gz":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"bz2": func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	"zst": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
}

// receive fails with wget's exit codes. The checksum covers the bytes as they were served.
func (d download) receive(ctx context.Context, into *os.File) error {
	answer, err := d.from.request(ctx, http.MethodGet)
	if err != nil {
		return reply.Fail("download failed: exit code 4")
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return reply.Fail("download failed: exit code 8")
	}
	if _, err := io.Copy(into, answer.Body); err != nil {
		return reply.Fail("download failed: exit code 4")
	}
	if err := verifyChecksum(into.Name(), d.algorithm, d.checksum); err != nil || d.compression == "" {
		return err
	}
	return decompressFile(into, d.compression)
}

// decompressFile puts the unpacked bytes under the file's name.
func decompressFile(packed *os.File, compression string) error {
	plain, err := decompressors[compression](io.NewSectionReader(packed, 0, 1<<62))
	if err != nil {
		return reply.Fail("decompression failed: %v", err)
	}
	unpacked, err := api.SaveTemp(plain, path.Dir(packed.Name()))
	if err != nil {
		return errors.Join(reply.Fail("decompression failed: %v", err), os.Remove(unpacked))
	}
	return os.Rename(unpacked, packed.Name())
}

// placeholderSize is that of Ubuntu's cloud image.
const placeholderSize = 3584 * param.MiB

// writePlaceholder makes an empty disk: raw if the URL says so, else qcow2.
func writePlaceholder(file *os.File, from remote) error {
	if path.Ext(from.Path) == ".raw" {
		return file.Truncate(placeholderSize)
	}
	_, err := file.Write(qcow2Header(placeholderSize))
	return err
}
