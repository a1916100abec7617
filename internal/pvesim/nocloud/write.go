package nocloud

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// WriteImage makes the ISO of a cloud-init drive at path, with all four files, as Proxmox does.
func (f Files) WriteImage(path string) (err error) {
	content, err := os.MkdirTemp(filepath.Dir(path), "cidata")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(content)) }()
	for name, data := range map[string][]byte{"meta-data": f.MetaData, "user-data": f.UserData, "vendor-data": f.VendorData, "network-config": f.NetworkConfig} {
		if err := os.WriteFile(filepath.Join(content, name), data, 0o600); err != nil {
			return err
		}
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	volume, err := iso9660.Create(file.New(out, false), 0, 0, 2048, content)
	if err != nil {
		return err
	}
	return volume.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: fmt.Sprintf("%-32s", "cidata")})
}
