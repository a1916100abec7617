package storage

import (
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// remote is a file on a web server.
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
const placeholderSize = 3584 * conf.MiB

// writePlaceholder makes an empty disk: raw if the URL says so, else qcow2.
func writePlaceholder(file *os.File, from remote) error {
	if path.Ext(from.Path) == ".raw" {
		return file.Truncate(placeholderSize)
	}
	_, err := file.Write(qcow2Header(placeholderSize))
	return err
}
