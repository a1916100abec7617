package image

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform-provider-pve/internal/base/checksum"
)

func disk(mib int) []byte { return append([]byte("boot"), make([]byte, mib<<20-4)...) }

func pack(t testing.TB, kind string, plain []byte) []byte {
	var out bytes.Buffer
	var packer io.WriteCloser
	var err error
	switch kind {
	case "xz":
		packer, err = xz.NewWriter(&out)
	case "zst":
		packer, err = zstd.NewWriter(&out)
	default:
		packer = gzip.NewWriter(&out)
	}
	if err == nil {
		_, err = packer.Write(plain)
		err = errors.Join(err, packer.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func local(t testing.TB, content []byte) Source {
	s := Source{Path: filepath.Join(t.TempDir(), "image"), Checksum: checksum.Sum{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(content))}}
	if err := os.WriteFile(s.Path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEachPackingIsRecognisedAndACutOneRefused(t *testing.T) {
	// disk(1), since Go has no bzip2 writer.
	bz2, _ := hex.DecodeString("425a683931415926535971848c67002022c180c040100084000008200030c002951a69a100de9280b3dac0807c5dc914e14241c612319c")
	for kind, content := range map[string][]byte{
		"xz": pack(t, "xz", disk(1)), "zst": pack(t, "zst", disk(1)), "gz": pack(t, "gz", disk(1)), "bz2": bz2, "plain": disk(1),
	} {
		f, err := local(t, content).Unpack(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", kind, err)
		}
		reader, _ := f.Open()
		if got, _ := io.ReadAll(reader); !bytes.Equal(got, disk(1)) || f.Format != Raw || f.SHA256 != fmt.Sprintf("%x", sha256.Sum256(got)) {
			t.Errorf("%s gave %d other bytes, as %s", kind, len(got), f.Format)
		}
		f.Close()
		if _, err := local(t, content[:len(content)/2+1]).Unpack(t.Context()); err == nil {
			t.Errorf("half a %s file was accepted", kind)
		}
	}
}

func TestErrorsLeaveOutAURLsLoginAndQuery(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/dropped" {
			panic(http.ErrAbortHandler)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	for _, path := range []string{"/missing", "/dropped", "/%zz"} {
		u, err := ParseURL(strings.Replace(server.URL, "//", "//hunter2:hunter2@", 1) + path + "?sig=hunter2")
		if err == nil {
			_, err = Source{URL: u}.Unpack(t.Context())
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// BenchmarkUnpack reports all the memory that the process has taken from the system for a 1 GiB disk.
func BenchmarkUnpack(b *testing.B) {
	for _, kind := range []string{"xz", "zst", "gz"} {
		b.Run(kind, func(b *testing.B) {
			source := local(b, bytes.Repeat(pack(b, kind, disk(4)), 256))
			for b.Loop() {
				f, err := source.Unpack(b.Context())
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(f.Size)
				f.Close()
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys>>20), "peak-MiB")
		})
	}
}
