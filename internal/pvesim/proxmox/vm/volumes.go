package vm

import (
	"cmp"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// OwnedVolume  finds a drive's volume if it is named for the VM. No other volume is ever freed with it.
func (s *Registry) OwnedVolume(v *VM, d qemuconf.Drive) (storage.Volume, bool) {
	ref, err := s.Storages.ParseVolume(d.File())
	return ref, err == nil && !d.IsCD() && ref.Owner == v.ID
}

// DetachDrive keeps the VM's own disk as unused, and frees a cloud-init drive.
func (s *Registry) DetachDrive(v *VM, d qemuconf.Drive) {
	ref, own := s.OwnedVolume(v, d)
	if own && d.IsCloudInit() {
		ref.Discard(v.Host)
	} else if own {
		v.AddUnused(d.File())
	}
}

func (s *Registry) FreeOwned(j *task.Job, v *VM, d qemuconf.Drive) error {
	ref, own := s.OwnedVolume(v, d)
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
func (s *Registry) MakeBase(j *task.Job, v *VM, d qemuconf.Drive) {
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

// VolumeCreator turns drive parameters into volumes.
type VolumeCreator struct {
	*Registry
	*task.Job
	VM           *VM
	KiBPerSecond int
	Created      storage.NewVolumes
}

// Create allocates, imports or looks up what a drive names, and returns the drive as it is stored.
func (p *VolumeCreator) Create(d qemuconf.Drive) (qemuconf.Drive, error) {
	id, name, _ := strings.Cut(d.File(), ":")
	switch {
	case !d.Managed():
		return d, nil
	case name != "cloudinit" && (d.IsCD() || !qemuconf.NewDiskPattern.MatchString(d.File())):
		ref, img, err := p.Storages.Open(p.Job, d.File())
		if err != nil {
			return d, err
		}
		if d.IsCloudInit() {
			return d, p.checkOnlyCloudInit(d)
		}
		if !ref.Holds(ref.Content) {
			return d, reply.Fail("storage '%s' does not support content-type '%s'", ref.ID, ref.Content)
		}
		d.Values["size"] = param.FormatSize(img.Size)
		return d, nil
	}
	st, err := p.Storages.FindEnabled(id, p.Host)
	switch {
	case err != nil:
	case name == "cloudinit":
		d, err = p.newCloudInit(d, st)
	case d.Values["import-from"] != "":
		d, err = p.importDisk(d, st)
	default:
		d, err = p.newDisk(d, st, param.ParseSize(name+"G"))
	}
	if err == nil {
		p.Log("%s: successfully created disk '%s'", d.Key, d)
	}
	return d, err
}

func (p *VolumeCreator) checkOnlyCloudInit(d qemuconf.Drive) error {
	for _, c := range []qemuconf.Config{p.VM.Config, p.VM.Pending} {
		other, ok := c.CloudInitDrive()
		if _, leaving := p.VM.PendingDeletes[other.Key]; ok && other.Key != d.Key && !leaving {
			return reply.Fail("%s - cloud-init drive is already attached at '%s'", d.Key, other.Key)
		}
	}
	return nil
}

func CloudInitAllocation(vmid int, format string) storage.Allocation {
	return storage.Allocation{Owner: vmid, Name: fmt.Sprintf("vm-%d-cloudinit", vmid), Format: format, Size: qemuconf.CloudInitSize}
}

func (p *VolumeCreator) newCloudInit(d qemuconf.Drive, st *storage.Storage) (qemuconf.Drive, error) {
	if err := p.checkOnlyCloudInit(d); err != nil {
		return d, err
	}
	ref, err := storage.Allocate(p.Job, st, CloudInitAllocation(p.VM.ID, st.Format(cmp.Or(d.Values["format"], "qcow2"))))
	if err != nil {
		return d, err
	}
	p.Created = append(p.Created, ref)
	d = d.WithVolume(ref.VolID(), 0)
	d.Values["media"] = "cdrom"
	delete(d.Values, "size")
	return d, nil
}

func (p *VolumeCreator) newDisk(d qemuconf.Drive, st *storage.Storage, size int64) (qemuconf.Drive, error) {
	format := cmp.Or(d.Values["format"], st.Format(""))
	switch {
	case d.Key == "tpmstate0":
		size = 4 * param.MiB
		if p.Release < 9 { // Until 9.1, swtpm was given only raw volumes.
			format = "raw"
		}
	case d.Key == "efidisk0" && d.Values["efitype"] == "4m":
		size = 528 << 10
	case d.Key == "efidisk0":
		size = 128 << 10
	}
	ref, err := storage.Allocate(p.Job, st, storage.Allocation{Owner: p.VM.ID, Format: format, Size: size})
	if err != nil {
		return d, err
	}
	p.Created = append(p.Created, ref)
	// Only for an EFI disk does Proxmox ask what the storage made of the size.
	if d.Key == "efidisk0" {
		return d.WithVolume(ref.VolID(), st.Round(size)), nil
	}
	return d.WithVolume(ref.VolID(), (size+1023)/1024*1024), nil
}

func (p *VolumeCreator) importDisk(d qemuconf.Drive, st *storage.Storage) (qemuconf.Drive, error) {
	source := d.Values["import-from"]
	c := storage.CopyRequest{From: source, To: st, Format: d.Values["format"], Owner: p.VM.ID, KiBPerSecond: p.KiBPerSecond}
	if strings.HasPrefix(source, "/") {
		if c.Image = cmp.Or(storage.ReadImage(p.Host.LocalPath(source), "qcow2"), storage.ReadImage(p.Host.LocalPath(source), "raw")); c.Image == nil {
			return d, reply.Fail("failed to stat '%s'", source)
		}
	} else {
		ref, img, err := p.Storages.Open(p.Job, source)
		switch {
		case err == nil:
		case ref.Storage == nil || ref.CheckEnabled(p.Host) != nil:
			return d, err
		case ref.Content == "import":
			return d, reply.Fail("failed to stat '%s'", ref.Path())
		default:
			return d, reply.Fail("cannot import from '%s' - could not get size of %[1]s", source)
		}
		// Shared storage or not, the host must hold the owner's config, to lock it.
		if owner := p.ByID[ref.Owner]; ref.Content == "images" && owner != nil && owner.Host != p.Host {
			return d, reply.Fail("cannot import from '%s' - owner VM %d not on local node", source, ref.Owner)
		}
		if ref.Content == "import" && img.Data == nil {
			if img.Backing, err = storage.KeepFile(p.Job.Cluster, p.Host.LocalPath(ref.Path()), ref.Format); err != nil {
				return d, err
			}
		}
		c.Image, c.From, c.FromFormat = img, ref.Path(), ref.Format
	}
	p.Log("create full clone of drive (%s)", source)
	ref, err := storage.CopyImage(p.Job, c, &p.Created)
	if err != nil {
		return d, reply.Fail("cannot import from '%s' - %v", source, err)
	}
	return d.WithVolume(ref.VolID(), st.Round(c.Image.Size)), nil
}
