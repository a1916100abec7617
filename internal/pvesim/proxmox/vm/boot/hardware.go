package boot

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) checkHardware(j *task.Job, v *vm.VM) error {
	if v.Host.NoKVM && v.Config["kvm"] != "0" {
		return reply.Fail("KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS.")
	}
	if v.Config.Cores() > v.Host.CPUs {
		return reply.Fail("MAX %d vcpus allowed per VM on this node", v.Host.CPUs)
	}
	if err := reply.FirstError(s.checkHookScript(j, v), checkSize(v.Config), checkSlots(v.Config)); err != nil {
		return err
	}
	for _, d := range v.Config.Drives() {
		if _, _, err := s.Storages.Open(j, d.File()); err != nil && d.Managed() {
			return err
		}
		if d.Values["iothread"] == "1" && qemuconf.Family(d.Key) == "scsi" && v.Config["scsihw"] != "virtio-scsi-single" {
			j.Warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	if v.Config["bios"] == "ovmf" && v.Config["efidisk0"] == "" {
		j.Warn("no efidisk configured! Using temporary efivars disk.")
	}
	return s.CheckBridgesExist(j, v, v.Host)
}

func (s *Service) checkHookScript(j *task.Job, v *vm.VM) error {
	if script := v.Config["hookscript"]; script != "" {
		if _, _, err := s.Storages.Open(j, script); err != nil {
			return reply.Fail("hookscript error for %d on pre-start: script '%s' does not exist", v.ID, script)
		}
	}
	return nil
}

func (s *Service) CheckBridgesExist(j *task.Job, v *vm.VM, h *cluster.Host) error {
	for _, key := range v.Config.Keys("net") {
		nic := qemuconf.NetFormat.Parse(v.Config[key])
		if bridge := nic["bridge"]; bridge != "" && !h.HasBridge(bridge) {
			if j.Release >= 9 {
				return reply.Fail("bridge '%s' does not exist", bridge)
			}
			j.Log("bridge '%s' does not exist", bridge)
			return reply.Fail("start failed: QEMU exited with code 1")
		}
		if err := s.SDN.CheckVNetTag(j, nic); err != nil {
			return err
		}
	}
	return nil
}

// startMachine boots a real guest, when there is a hypervisor. Each start writes to new overlays, so
// the files that clones and snapshots share never change.
func (s *Service) startMachine(j *task.Job, v *vm.VM, r *vm.Process) error {
	if j.Options.Hypervisor == nil {
		return nil
	}
	hw, images, err := s.hardware(j, v)
	if err == nil {
		r.Machine, err = j.Options.Hypervisor.Start(hw)
	}
	if err != nil {
		return reply.Fail("start failed: %v", err)
	}
	for i, img := range images {
		img.Backing = storage.BackingFile{Path: hw.Disks[i].Overlay, Format: "qcow2"}
	}
	j.Background.Go(func() {
		select {
		case <-r.Machine.Exited():
		case <-j.Lifetime.Done():
		}
		j.Lock()
		defer j.Unlock()
		if v.Process == r {
			s.PowerOff(v)
		}
	})
	return nil
}

// hardware also returns the image behind each disk.
func (s *Service) hardware(j *task.Job, v *vm.VM) (hw guest.Hardware, images []*storage.Image, err error) {
	smbios := qemuconf.SMBIOSFormat.Parse(v.Config["smbios1"])
	if serial, err := base64.StdEncoding.DecodeString(smbios["serial"]); err == nil && smbios["base64"] == "1" {
		smbios["serial"] = string(serial)
	}
	hw = guest.Hardware{
		ID: v.ID, Name: v.Config["name"], UUID: smbios["uuid"], Serial: smbios["serial"], Agent: v.Config.AgentEnabled(),
		Cores: v.Config.VCPUs(), MemoryMiB: v.Config.MemoryMiB(), Firmware: firmwareOf(v.Config),
	}
	for _, key := range v.Config.Keys("net") {
		hw.NICs = append(hw.NICs, guest.NIC{Index: qemuconf.KeyNumber(key), MAC: v.Config.MAC(key), Bridge: qemuconf.NetFormat.Parse(v.Config[key])["bridge"]})
	}
	for _, d := range v.Config.Drives() {
		if d.IsCloudInit() {
			disk, err := s.cloudInitDisk(j, v, d)
			if err != nil {
				return hw, nil, err
			}
			hw.Disks, images = append(hw.Disks, disk), append(images, &storage.Image{}) // Nothing is kept of it.
			continue
		}
		if !d.Managed() {
			continue
		}
		_, img, err := s.Storages.Open(j, d.File())
		if err != nil {
			return hw, nil, err
		}
		name := filepath.Join(j.TempDir, uuid.NewString())
		disk := guest.Disk{
			Bus: qemuconf.Family(d.Key), Index: qemuconf.KeyNumber(d.Key), Size: img.Size, File: img.Backing.Path, Format: img.Backing.Format, Overlay: name + ".qcow2",
			BootOrder: 1 + slices.IndexFunc(v.Config.BootDisks(), func(boot qemuconf.Drive) bool { return boot.Key == d.Key }),
		}
		if disk.File == "" && img.Data != nil {
			disk.File, disk.Format = name+".raw", "raw"
			if err := os.WriteFile(disk.File, img.Data, 0o600); err != nil {
				return hw, nil, err
			}
		}
		hw.Disks, images = append(hw.Disks, disk), append(images, img)
	}
	return hw, images, nil
}
