package cloudinit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"terraform-provider-pve/internal/base/problem"
)

const (
	sectorSize = 2048
	// diskAlignment is the unit in which ZFS and RBD size a volume. LVM rounds up by itself.
	diskAlignment = 1 << 20
)

// Image returns an ISO 9660 volume labelled cidata, with Rock Ridge names, sized for import as a
// raw disk. Two images of the same files differ only in their time stamps.
func (f Files) Image() ([]byte, error) {
	image, err := f.image()
	if err != nil {
		return nil, problem.New("The cloud-init disk cannot be built",
			"%w. Check that %s is writable and has room, or set TMPDIR.", err, os.TempDir())
	}
	return append(image, make([]byte, diskAlignment-len(image)%diskAlignment)...), nil
}

// image works in a directory that only this user can read, because the library takes its input
// from files.
func (f Files) image() (image []byte, err error) {
	private, err := os.MkdirTemp("", "pve-cidata-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(private)) }()
	content := filepath.Join(private, "content")
	if err := f.writeTo(content); err != nil {
		return nil, err
	}
	out, err := os.Create(filepath.Join(private, "image"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	volume, err := iso9660.Create(file.New(out, false), 0, 0, sectorSize, content)
	if err != nil {
		return nil, err
	}
	// The standard pads the label with spaces; the library would leave NULs.
	label := fmt.Sprintf("%-32s", "cidata")
	if err := volume.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: label}); err != nil {
		return nil, err
	}
	return os.ReadFile(out.Name())
}

func (f Files) writeTo(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	files := map[string][]byte{"meta-data": f.MetaData, "user-data": f.UserData, "network-config": f.NetworkConfig}
	if len(f.VendorData) > 0 {
		files["vendor-data"] = f.VendorData
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
