package conformance

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

// emptyQcow2 is what `qemu-img create -f qcow2 FILE 64M` writes, so the recorded checksums hold.
func emptyQcow2() []byte {
	const cluster = 1 << 16
	file := make([]byte, 3*cluster+8)
	copy(file, "QFI\xfb")
	for offset, value := range map[int]uint32{
		4: 3, 20: 16, 28: 64 << 20, 36: 1, 44: 3 * cluster, 52: cluster, 56: 1, 96: 4, 100: 112, // the header
		112: 0x6803f857, 116: 384, // the table of feature names
		cluster + 4: 2 * cluster, 2 * cluster: 0x10001, 2*cluster + 4: 0x10001, // reference counts
	} {
		binary.BigEndian.PutUint32(file[offset:], value)
	}
	for i, feature := range []string{
		"\x00\x00dirty bit", "\x00\x01corrupt bit", "\x00\x02external data file", "\x00\x03compression type",
		"\x00\x04extended L2 entries", "\x01\x00lazy refcounts", "\x02\x00bitmaps", "\x02\x01raw external data",
	} {
		copy(file[120+48*i:], feature)
	}
	return file
}

// serveImages plays the recordings' image server. It returns what stands for each recorded value.
func serveImages(t *testing.T) map[string]string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(emptyQcow2())
	if err = errors.Join(err, packer.Close()); err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{
		"/image.qcow2": emptyQcow2(), "/image.qcow2.gz": packed.Bytes(), "/image.raw": make([]byte, 1<<20), "/text": []byte("<html>not an image</html>\n"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, ok := files[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.Itoa(len(file)))
		_, _ = w.Write(file)
	}))
	t.Cleanup(server.Close)
	return map[string]string{
		"http://127.0.0.1:8099": server.URL,
		"e33c24ef586983d6bab2402feff1cee4549bb1bda8e42bf7c80177e3d11a7913": fmt.Sprintf("%x", sha256.Sum256(packed.Bytes())),
	}
}
