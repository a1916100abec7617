package pvesim

import "slices"

// imageSnapshot is an image as it once was.
type imageSnapshot struct {
	name    string
	size    int64
	data    []byte
	backing backingFile
	system  *system
}

func (r volumeRef) hasFeature(feature string, ofSnapshot bool) bool {
	switch feature {
	case "snapshot":
		return !r.isBase() && (!r.thick && !r.files || r.format == "qcow2")
	case "clone":
		return r.links && (r.isBase() || (ofSnapshot && (r.kind == "rbd" || r.kind == "lvmthin")))
	}
	return !ofSnapshot || (r.kind != "zfspool" && r.hasFeature("snapshot", false))
}

// copied keeps a guest's later writes out of a snapshot.
func (s *system) copied() *system {
	if s == nil {
		return nil
	}
	same := *s
	return &same
}

func (img *image) snapshotIndex(name string) int {
	return slices.IndexFunc(img.snapshots, func(s imageSnapshot) bool { return s.name == name })
}

func (j *job) snapshotVolume(volid, name string) error {
	ref, img, err := j.open(volid)
	if err != nil {
		return err
	}
	if img.snapshotIndex(name) >= 0 && !ref.files {
		return fail("snapshot '%s' of '%s' already exists", name, volid)
	}
	img.snapshots = append(img.snapshots, imageSnapshot{name, img.size, img.data, img.backing, img.system.copied()})
	return nil
}

func (j *job) openSnapshot(volid, name string) (*image, int, error) {
	_, img, err := j.open(volid)
	if err != nil {
		return nil, 0, err
	}
	i := img.snapshotIndex(name)
	if i < 0 {
		return nil, 0, fail("snapshot '%s' does not exist on '%s'", name, volid)
	}
	return img, i, nil
}

func (j *job) deleteVolumeSnapshot(volid, name string) error {
	img, i, err := j.openSnapshot(volid, name)
	if err == nil {
		img.snapshots = slices.Delete(img.snapshots, i, i+1)
	}
	return err
}

// checkVolumeRollback objects only on ZFS and volume chains. Other storages fail later, with the VM stopped and locked.
func (j *job) checkVolumeRollback(volid, name string) error {
	if ref, err := j.volumeRef(volid); err != nil || ref.kind != "zfspool" && !ref.chained() {
		return err
	}
	img, i, err := j.openSnapshot(volid, name)
	if err != nil {
		return fail("can't rollback, %v", err)
	}
	if i != len(img.snapshots)-1 {
		return fail("can't rollback, '%s' is not most recent snapshot on '%s'", name, volid)
	}
	return nil
}

func (j *job) rollBackVolume(volid, name string) error {
	img, i, err := j.openSnapshot(volid, name)
	if err == nil {
		was := img.snapshots[i]
		img.size, img.data, img.backing, img.system = was.size, was.data, was.backing, was.system.copied()
	}
	return err
}
