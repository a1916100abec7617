package qemuconf

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Drive is a parsed disk, CD drive or unused volume.
type Drive struct {
	Key    string
	Values map[string]string
}

const CloudInitSize = 4 * conf.MiB

var (
	DriveFormat     = driveFormat(scsiKeys.With(param.Set{"pre-enrolled-keys": param.Bool}))
	NewDiskPattern  = regexp.MustCompile(`^([^/:\s]+):(\d+(?:\.\d+)?)$`)
	cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?$`)
)

func IsDrive(key string) bool {
	_, ok := DriveOptions[key]
	return ok
}

func ParseDrive(key, text string) Drive { return Drive{key, DriveFormat.Parse(text)} }

func (d Drive) String() string    { return DriveFormat.Print(d.Values) }
func (d Drive) File() string      { return d.Values["file"] }
func (d Drive) Size() int64       { return param.ParseSize(d.Values["size"]) }
func (d Drive) IsCloudInit() bool { return cloudInitVolume.MatchString(d.File()) }

// IsCD is false of the cloud-init drive, which looks like one.
func (d Drive) IsCD() bool   { return d.Values["media"] == "cdrom" && !d.IsCloudInit() }
func (d Drive) IsDisk() bool { return d.Values["media"] != "cdrom" && !d.IsCloudInit() }

// Managed is true of a volume on a storage, as opposed to a path or an empty drive.
func (d Drive) Managed() bool {
	return strings.Contains(d.File(), ":") && !strings.HasPrefix(d.File(), "/")
}

// WithVolume is the drive with another volume in it.
func (d Drive) WithVolume(volid string, size int64) Drive {
	values := maps.Clone(d.Values)
	values["file"], values["size"] = volid, param.FormatSize(size)
	delete(values, "format")
	delete(values, "import-from")
	return Drive{d.Key, values}
}

// Drives lists what is attached, in the order in which Proxmox looks for a boot device.
func (c Config) Drives() (drives []Drive) {
	for _, key := range c.Keys("ide", "scsi", "virtio", "sata", "efidisk", "tpmstate") {
		drives = append(drives, ParseDrive(key, c[key]))
	}
	return drives
}

// Volumes lists the managed volumes, unused ones included.
func (c Config) Volumes() []Drive {
	drives := c.Drives()
	for _, key := range c.Keys("unused") {
		drives = append(drives, ParseDrive(key, c[key]))
	}
	return slices.DeleteFunc(drives, func(d Drive) bool { return !d.Managed() })
}

func (c Config) CloudInitDrive() (Drive, bool) {
	for _, d := range c.Drives() {
		if d.IsCloudInit() {
			return d, true
		}
	}
	return Drive{}, false
}

// BootDisks lists the disks that the firmware would try.
func (c Config) BootDisks() []Drive {
	drives := c.Drives()
	if order := c.BootOrder(); len(order) > 0 {
		drives = nil
		for _, key := range order {
			if IsDrive(key) && c[key] != "" {
				drives = append(drives, ParseDrive(key, c[key]))
			}
		}
	}
	return slices.DeleteFunc(drives, func(d Drive) bool { return !d.IsDisk() || d.Key == "efidisk0" || d.Key == "tpmstate0" })
}

func (d Drive) CheckSyntax() error {
	if m := NewDiskPattern.FindStringSubmatch(d.File()); d.Values["import-from"] != "" && (m == nil || m[2] != "0") {
		return reply.BadParam(d.Key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	}
	for _, needed := range map[string][]string{"efidisk0": {"efitype", "pre-enrolled-keys"}, "tpmstate0": {"version"}}[d.Key] {
		if d.Values["import-from"] != "" && d.Values[needed] == "" {
			return reply.BadParam(d.Key, "need to specify '%s' when using 'import-from'", needed)
		}
	}
	if strings.Contains(d.File(), ":iso/") && !d.IsCD() {
		return reply.BadParam(d.Key, "explicit 'media=cdrom' is required for iso images")
	}
	return nil
}

// Disks lists what a snapshot covers: every drive but the CDs, whoever owns its volume.
func (c Config) Disks() []Drive {
	return slices.DeleteFunc(c.Drives(), func(d Drive) bool { return !d.IsDisk() })
}

func (c Config) Attaches(volid string) bool {
	return slices.ContainsFunc(c.Drives(), func(d Drive) bool { return d.File() == volid })
}
