package storage

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// imageSnapshot is an image as it once was.
type imageSnapshot struct {
	name    string
	Size    int64
	Data    []byte
	Backing BackingFile
	os      *InstalledOS
}

func (r Volume) HasFeature(feature string, ofSnapshot bool) bool {
	switch feature {
	case "snapshot":
		return !r.IsBase() && (!r.Thick && !r.FileBased || r.Format == "qcow2")
	case "clone":
		return r.LinkedClones && (r.IsBase() || (ofSnapshot && (r.Kind == "rbd" || r.Kind == "lvmthin")))
	}
	return !ofSnapshot || (r.Kind != "zfspool" && r.HasFeature("snapshot", false))
}

// copied keeps a guest's later writes out of a snapshot.
func (s *InstalledOS) copied() *InstalledOS {
	if s == nil {
		return nil
	}
	same := *s
	return &same
}

func (img *Image) snapshotIndex(name string) int {
	return slices.IndexFunc(img.Snapshots, func(s imageSnapshot) bool { return s.name == name })
}

func (s *Registry) SnapshotVolume(j *task.Job, volid, name string) error {
	ref, img, err := s.Open(j, volid)
	if err != nil {
		return err
	}
	if img.snapshotIndex(name) >= 0 && !ref.FileBased {
		return reply.Fail("snapshot '%s' of '%s' already exists", name, volid)
	}
	img.Snapshots = append(img.Snapshots, imageSnapshot{name, img.Size, img.Data, img.Backing, img.OS.copied()})
	return nil
}

func (s *Registry) OpenSnapshot(j *task.Job, volid, name string) (*Image, int, error) {
	_, img, err := s.Open(j, volid)
	if err != nil {
		return nil, 0, err
	}
	i := img.snapshotIndex(name)
	if i < 0 {
		return nil, 0, reply.Fail("snapshot '%s' does not exist on '%s'", name, volid)
	}
	return img, i, nil
}

func (s *Registry) DeleteVolumeSnapshot(j *task.Job, volid, name string) error {
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err == nil {
		img.Snapshots = slices.Delete(img.Snapshots, i, i+1)
	}
	return err
}

// CheckVolumeRollback objects only on ZFS and volume chains. Other storages fail later, with the VM stopped and locked.
func (s *Registry) CheckVolumeRollback(j *task.Job, volid, name string) error {
	if ref, err := s.ParseVolume(volid); err != nil || ref.Kind != "zfspool" && !ref.HasVolumeChain() {
		return err
	}
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err != nil {
		return reply.Fail("can't rollback, %v", err)
	}
	if i != len(img.Snapshots)-1 {
		return reply.Fail("can't rollback, '%s' is not most recent snapshot on '%s'", name, volid)
	}
	return nil
}

func (s *Registry) RollBackVolume(j *task.Job, volid, name string) error {
	img, i, err := s.OpenSnapshot(j, volid, name)
	if err == nil {
		was := img.Snapshots[i]
		img.Size, img.Data, img.Backing, img.OS = was.Size, was.Data, was.Backing, was.os.copied()
	}
	return err
}
