package pvesim

import (
	"cmp"
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/guest"
)

// startMachine boots a real guest, when there is a hypervisor. Each start writes to new overlays, so
// the files that clones and snapshots share never change.
func (j *job) startMachine(v *vm, r *run) error {
	if j.options.Hypervisor == nil {
		return nil
	}
	hw, images, err := j.hardware(v)
	if err == nil {
		r.machine, err = j.options.Hypervisor.Start(hw)
	}
	if err != nil {
		return fail("start failed: %v", err)
	}
	for i, img := range images {
		img.backing = backingFile{hw.Disks[i].Overlay, "qcow2"}
	}
	j.background.Go(func() {
		select {
		case <-r.machine.Exited():
		case <-j.lifetime.Done():
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		if v.run == r {
			j.powerOff(v)
		}
	})
	return nil
}

// hardware also returns the image behind each disk.
func (j *job) hardware(v *vm) (hw guest.Hardware, images []*image, err error) {
	smbios := smbiosFormat.Parse(v.config["smbios1"])
	if serial, err := base64.StdEncoding.DecodeString(smbios["serial"]); err == nil && smbios["base64"] == "1" {
		smbios["serial"] = string(serial)
	}
	hw = guest.Hardware{
		ID: v.id, Name: v.config["name"], UUID: smbios["uuid"], Serial: smbios["serial"], Agent: v.config.agent(),
		Cores: cmp.Or(atoi(v.config["vcpus"]), v.config.cores()), MemoryMiB: v.config.memoryMiB(),
	}
	for _, key := range v.config.keys("net") {
		hw.NICs = append(hw.NICs, guest.NIC{Index: keyNumber(key), MAC: v.config.mac(key), Bridge: netFormat.Parse(v.config[key])["bridge"]})
	}
	for _, d := range v.config.drives() {
		if d.isCloudInit() {
			return hw, nil, fail("%s: real guests take a seed disk, not a cloud-init drive", d.key)
		}
		if !d.managed() {
			continue
		}
		_, img, err := j.open(d.file())
		if err != nil {
			return hw, nil, err
		}
		name := filepath.Join(j.scratch, uuid.NewString())
		disk := guest.Disk{
			Bus: family(d.key), Index: keyNumber(d.key), Size: img.size, File: img.backing.path, Format: img.backing.format, Overlay: name + ".qcow2",
			BootOrder: 1 + slices.IndexFunc(v.config.bootDisks(), func(boot drive) bool { return boot.key == d.key }),
		}
		if disk.File == "" && img.data != nil {
			disk.File, disk.Format = name+".raw", "raw"
			if err := os.WriteFile(disk.File, img.data, 0o600); err != nil {
				return hw, nil, err
			}
		}
		hw.Disks, images = append(hw.Disks, disk), append(images, img)
	}
	return hw, images, nil
}

// outside gives up the cluster's mutex while a real guest is being waited for.
func (j *job) outside(timeout time.Duration, f func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(j.ctx, j.scaled(timeout))
	defer cancel()
	j.unlocked(func() { err = f(ctx) })
	return err
}
