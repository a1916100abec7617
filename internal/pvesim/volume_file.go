package pvesim

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"time"
)

// A qcow2 file starts with this, and gives its virtual size at qcow2SizeAt.
const (
	qcow2Magic  = "QFI\xfb"
	qcow2SizeAt = 24
)

// qcow2Header is as much of a qcow2 file as readImage looks at.
func qcow2Header(size int64) []byte {
	header := make([]byte, qcow2SizeAt)
	copy(header, qcow2Magic)
	return binary.BigEndian.AppendUint64(header, uint64(size))
}

// readImage trusts the declared format, as Proxmox does: a qcow2 file named .raw is raw.
func readImage(file, format string) *image {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || info.IsDir() {
		return nil
	}
	img := &image{size: (info.Size() + 511) / 512 * 512, created: info.ModTime()}
	if format == "qcow2" {
		header := make([]byte, qcow2SizeAt+8)
		if _, err := io.ReadFull(f, header); err != nil || !bytes.HasPrefix(header, []byte(qcow2Magic)) {
			return nil
		}
		img.size = int64(binary.BigEndian.Uint64(header[qcow2SizeAt:]))
	} else if img.size <= keptBytes {
		if img.data, err = io.ReadAll(f); err != nil {
			return nil
		}
	}
	return img
}

// seed puts a volume in place, with no lock and no check.
func (r volumeRef) seed(h *host, size int64, data []byte) error {
	if r.content == "images" {
		r.images[r.key(h, r.name)] = &image{size: size, base: r.base, data: data, created: time.Now()}
		return nil
	}
	file := h.file(r.path())
	if data == nil && r.format == "qcow2" {
		data = qcow2Header(size)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(file, data, 0o644); err != nil || data != nil {
		return err
	}
	return os.Truncate(file, size)
}
