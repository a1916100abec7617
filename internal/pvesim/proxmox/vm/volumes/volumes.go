// Package volumes creates, detaches and frees the volumes behind a VM's drives.
package volumes

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// Service knows which volumes belong to a VM.
type Service struct {
	Storages *storage.Registry
	VMs      *vm.Registry
}

// Owned finds a drive's volume if it is named for the VM. No other volume is ever freed with it.
func (s *Service) Owned(v *vm.VM, d qemuconf.Drive) (storage.Volume, bool) {
	ref, err := s.Storages.ParseVolume(d.File())
	return ref, err == nil && !d.IsCD() && ref.Owner == v.ID
}

// Detach keeps the VM's own disk as unused, and frees a cloud-init drive.
func (s *Service) Detach(v *vm.VM, d qemuconf.Drive) {
	ref, own := s.Owned(v, d)
	if own && d.IsCloudInit() {
		ref.Discard(v.Host)
	} else if own {
		v.AddUnused(d.File())
	}
}

func (s *Service) FreeOwned(j *task.Job, v *vm.VM, d qemuconf.Drive) error {
	ref, own := s.Owned(v, d)
	if !own {
		return nil
	}
	if err := j.Require("/storage/"+ref.ID, "Datastore.AllocateSpace"); err != nil {
		return err
	}
	if v.SnapshotUses(d.File()) {
		return reply.Fail("unable to delete '%s' - volume is still in use (snapshot?)", d.File())
	}
	return storage.Free(j, ref)
}

// MakeBase renames a template's disk to base-, where the storage can link to it.
func (s *Service) MakeBase(j *task.Job, v *vm.VM, d qemuconf.Drive) {
	ref, _, err := s.Storages.Open(j, d.File())
	if err != nil || !d.IsDisk() || !ref.LinkedClones || ref.IsBase() {
		return
	}
	base := ref
	base.Name = strings.Replace(ref.Name, "vm-", "base-", 1)
	ref.Move(v.Host, base, v.Host)
	d.Values["file"] = base.VolID()
	v.Config[d.Key] = d.String()
}
