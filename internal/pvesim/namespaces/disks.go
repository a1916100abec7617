//go:build linux

package namespaces

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/nocloud"
)

// Written is the directory that holds what the guest has changed of its root.
func Written(hw guest.Hardware) string { return filepath.Join(bootDisk(hw).Overlay, "upper") }

func bootDisk(hw guest.Hardware) guest.Disk {
	for _, disk := range hw.Disks {
		if disk.BootOrder == 1 {
			return disk
		}
	}
	return guest.Disk{}
}

// attachDisks returns the directory that stands for the boot disk, with this boot's seed in it.
func attachDisks(hw guest.Hardware) (string, error) {
	boot := bootDisk(hw)
	if boot.File == "" {
		return "", errors.New("the VM has no boot disk that holds an image")
	}
	if err := carryOver(boot); err != nil {
		return "", err
	}
	seed := filepath.Join(boot.Overlay, "seed")
	if err := errors.Join(os.RemoveAll(seed), os.MkdirAll(seed, 0o700)); err != nil {
		return "", err
	}
	for _, disk := range hw.Disks {
		if disk == boot {
			continue
		}
		if err := unpackSeed(disk, seed); err != nil {
			return "", fmt.Errorf("%s%d: %w", disk.Bus, disk.Index, err)
		}
	}
	return boot.Overlay, nil
}

// carryOver moves what earlier boots wrote. It is not copied, so a clone of a disk that has run fails to start.
func carryOver(boot guest.Disk) error {
	info, err := os.Stat(boot.File)
	if err != nil || !info.IsDir() {
		return err
	}
	return os.Rename(boot.File, boot.Overlay)
}

// unpackSeed does the guest's mounting for it. A seed that was blanked leaves dir empty.
func unpackSeed(disk guest.Disk, dir string) error {
	if disk.File == "" {
		return errors.New("a guest in namespaces can have no data disk")
	}
	if err := os.Link(disk.File, disk.Overlay); err != nil {
		return err
	}
	volume, err := os.ReadFile(disk.File)
	if err != nil {
		return err
	}
	files, _ := nocloud.ReadImage(volume)
	for name, content := range map[string][]byte{
		"meta-data": files.MetaData, "user-data": files.UserData, "vendor-data": files.VendorData, "network-config": files.NetworkConfig,
	} {
		if content != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	return err
}
