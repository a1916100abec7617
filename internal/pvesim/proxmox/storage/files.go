package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/cluster"
)

// A qcow2 file starts with this, and gives its virtual size at qcow2SizeAt.
const (
	qcow2Magic  = "QFI\xfb"
	qcow2SizeAt = 24
)

// qcow2Header is as much of a qcow2 file as ReadImage looks at.
func qcow2Header(size int64) []byte {
	header := make([]byte, qcow2SizeAt)
	copy(header, qcow2Magic)
	return binary.BigEndian.AppendUint64(header, uint64(size))
}

// ReadImage trusts the declared format, as Proxmox does: a qcow2 file named .raw is raw.
func ReadImage(file, format string) *Image {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || info.IsDir() {
		return nil
	}
	img := &Image{Size: (info.Size() + 511) / 512 * 512, created: info.ModTime()}
	if format == "qcow2" {
		header := make([]byte, qcow2SizeAt+8)
		if _, err := io.ReadFull(f, header); err != nil || !bytes.HasPrefix(header, []byte(qcow2Magic)) {
			return nil
		}
		img.Size = int64(binary.BigEndian.Uint64(header[qcow2SizeAt:]))
	} else if img.Size <= maxBytesInMemory {
		if img.Data, err = io.ReadAll(f); err != nil {
			return nil
		}
	}
	return img
}

// Seed puts a volume in place, with no lock and no check.
func (r Volume) Seed(h *cluster.Host, size int64, data []byte) error {
	if r.Content == "images" {
		r.Images[r.key(h, r.Name)] = &Image{Size: size, Base: r.Base, Data: data, created: time.Now()}
		return nil
	}
	file := h.LocalPath(r.Path())
	if data == nil && r.Format == "qcow2" {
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

// KeepFile makes an imported file outlive its volume.
func KeepFile(s *cluster.Cluster, file, format string) (BackingFile, error) {
	kept := BackingFile{filepath.Join(s.TempDir, "backing-"+uuid.NewString()), format}
	return kept, linkOrCopy(file, kept.Path)
}

// linkOrCopy never writes into an existing file, which may back a disk. It copies where a host's
// root is on another file system.
func linkOrCopy(from, to string) error {
	if _ = os.Remove(to); os.Link(from, to) == nil {
		return nil
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(target, from), target.Close())
}

func copyFile(to io.Writer, file string) error {
	source, err := os.Open(file)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, source)
	return errors.Join(err, source.Close())
}
