package pvesim

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// drive is a parsed disk, CD drive or unused volume.
type drive struct {
	key    string
	values map[string]string
}

const cloudInitSize = 4 * mib

var (
	anyDrive        = driveFormat(scsiKeys.With(param.Set{"pre-enrolled-keys": param.Bool}))
	newDisk         = regexp.MustCompile(`^([^/:\s]+):(\d+(?:\.\d+)?)$`)
	cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?$`)
)

func isDrive(key string) bool {
	_, ok := driveOptions[key]
	return ok
}

func parseDrive(key, text string) drive { return drive{key, anyDrive.Parse(text)} }

func (d drive) String() string    { return anyDrive.Print(d.values) }
func (d drive) file() string      { return d.values["file"] }
func (d drive) size() int64       { return param.ParseSize(d.values["size"]) }
func (d drive) isCloudInit() bool { return cloudInitVolume.MatchString(d.file()) }

// isCD is false of the cloud-init drive, which looks like one.
func (d drive) isCD() bool   { return d.values["media"] == "cdrom" && !d.isCloudInit() }
func (d drive) isDisk() bool { return d.values["media"] != "cdrom" && !d.isCloudInit() }

// managed is true of a volume on a storage, as opposed to a path or an empty drive.
func (d drive) managed() bool {
	return strings.Contains(d.file(), ":") && !strings.HasPrefix(d.file(), "/")
}

// holding is the drive with another volume in it.
func (d drive) holding(ref volumeRef, size int64) drive {
	values := maps.Clone(d.values)
	values["file"], values["size"] = ref.volid(), param.FormatSize(size)
	delete(values, "format")
	delete(values, "import-from")
	return drive{d.key, values}
}

// drives lists what is attached, in the order in which Proxmox looks for a boot device.
func (c config) drives() (drives []drive) {
	for _, key := range c.keys("ide", "scsi", "virtio", "sata", "efidisk", "tpmstate") {
		drives = append(drives, parseDrive(key, c[key]))
	}
	return drives
}

// volumes lists the managed volumes, unused ones included.
func (c config) volumes() []drive {
	drives := c.drives()
	for _, key := range c.keys("unused") {
		drives = append(drives, parseDrive(key, c[key]))
	}
	return slices.DeleteFunc(drives, func(d drive) bool { return !d.managed() })
}

func (c config) cloudInitDrive() (drive, bool) {
	for _, d := range c.drives() {
		if d.isCloudInit() {
			return d, true
		}
	}
	return drive{}, false
}

// bootDisks lists the disks that the firmware would try.
func (c config) bootDisks() []drive {
	drives := c.drives()
	if order := c.bootOrder(); len(order) > 0 {
		drives = nil
		for _, key := range order {
			if isDrive(key) && c[key] != "" {
				drives = append(drives, parseDrive(key, c[key]))
			}
		}
	}
	return slices.DeleteFunc(drives, func(d drive) bool { return !d.isDisk() || d.key == "efidisk0" || d.key == "tpmstate0" })
}

func (v *vm) addUnused(volid string) {
	for n := 0; ; n++ {
		if key := fmt.Sprintf("unused%d", n); v.config[key] == "" || v.config[key] == volid {
			v.config[key] = volid
			return
		}
	}
}

// tidyUnused forgets unused volumes that are attached again.
func (v *vm) tidyUnused() {
	for _, d := range append(v.config.drives(), v.pending.drives()...) {
		maps.DeleteFunc(v.config, func(key, value string) bool { return family(key) == "unused" && value == d.file() })
	}
}

// owned finds a drive's volume if it is named for the VM. No other volume is ever freed with it.
func (s *Server) owned(v *vm, d drive) (volumeRef, bool) {
	ref, err := s.volumeRef(d.file())
	return ref, err == nil && !d.isCD() && ref.owner == v.id
}

// detach keeps the VM's own disk as unused, and frees a cloud-init drive.
func (j *job) detach(v *vm, d drive) {
	ref, own := j.owned(v, d)
	if own && d.isCloudInit() {
		ref.discard(v.host)
	} else if own {
		v.addUnused(d.file())
	}
}

func (j *job) freeOwned(v *vm, d drive) error {
	ref, own := j.owned(v, d)
	if !own {
		return nil
	}
	if err := j.require("/storage/"+ref.id, "Datastore.AllocateSpace"); err != nil {
		return err
	}
	if v.snapshotUses(d.file()) {
		return fail("unable to delete '%s' - volume is still in use (snapshot?)", d.file())
	}
	return j.free(ref)
}

// open finds a volume that the host can reach.
func (j *job) open(volid string) (volumeRef, *image, error) {
	ref, err := j.volumeRef(volid)
	if err == nil {
		err = ref.checkEnabled(j.host)
	}
	if err != nil {
		return ref, nil, err
	}
	if img := ref.find(j.host); img != nil {
		return ref, img, nil
	}
	return ref, nil, ref.missing()
}
