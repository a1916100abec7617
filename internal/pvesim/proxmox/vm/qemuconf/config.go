// Package qemuconf is the format of a VM's config file: its options, and the drives among them.
package qemuconf

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Config is a VM's config file, or a part of it such as a snapshot or the pending changes.
type Config map[string]string

func (c Config) Flag(key string) bool { return c[key] == "1" }

func (c Config) MAC(key string) string { return strings.ToLower(NetFormat.Parse(c[key])["macaddr"]) }

// Family is a key without its number: scsi for scsi3.
func Family(key string) string { return strings.TrimRight(key, "0123456789") }

func KeyNumber(key string) int { return param.Atoi(key[len(Family(key)):]) }

// Keys lists the numbered keys of each family in turn, by number.
func (c Config) Keys(families ...string) (keys []string) {
	for _, name := range families {
		start := len(keys)
		for key := range c {
			if key != name && Family(key) == name {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys[start:], func(a, b string) int { return KeyNumber(a) - KeyNumber(b) })
	}
	return keys
}

func (c Config) MemoryMiB() int {
	return cmp.Or(param.Atoi(memoryFormat.Parse(c["memory"])["current"]), 512)
}

func (c Config) Cores() int {
	return cmp.Or(param.Atoi(c["cores"]), 1) * cmp.Or(param.Atoi(c["sockets"]), 1)
}

func (c Config) AgentEnabled() bool { return AgentFormat.Parse(c["agent"])["enabled"] == "1" }

func (c Config) BootOrder() []string { return param.Split(bootFormat.Parse(c["boot"])["order"]) }

// PrintBootOrder gives a space for no devices, which is how an empty value reads back.
func PrintBootOrder(devices []string) string {
	if len(devices) == 0 {
		return " "
	}
	return "order=" + strings.Join(devices, ";")
}

func DisplayValue(key, value string) any {
	if key == "cipassword" {
		return reply.HiddenPassword
	}
	return param.Typed(Options, key, value)
}

// DefaultBootOrder is the first disk, the first CD drive and the first NIC.
func (c Config) DefaultBootOrder() (order []string) {
	if disks := c.BootDisks(); len(disks) > 0 {
		order = append(order, disks[0].Key)
	}
	if cds := slices.DeleteFunc(c.Drives(), Drive.IsDisk); len(cds) > 0 {
		order = append(order, cds[0].Key)
	}
	if nics := c.Keys("net"); len(nics) > 0 {
		order = append(order, nics[0])
	}
	return order
}

func (c Config) Hotplug(feature string) bool {
	features := cmp.Or(c["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(param.Split(features), feature)
}

// Hardware is the part of a config that a snapshot takes and a rollback puts back.
func (c Config) Hardware() Config {
	values := maps.Clone(c)
	maps.DeleteFunc(values, func(key, _ string) bool {
		return Family(key) == "unused" || slices.Contains([]string{"snapstate", "snaptime", "vmstate", "lock", "description"}, key)
	})
	return values
}

func (c Config) SetDescription(text string) {
	if c["description"] = strings.TrimRight(text, " \t\r\n"); c["description"] == "" {
		delete(c, "description")
	}
}

func (c Config) SkipParent(parent, grandparent string) {
	if c["parent"] != parent {
		return
	}
	if c["parent"] = grandparent; grandparent == "" {
		delete(c, "parent")
	}
}

// VCPUs is how many of the cores are plugged in at a start.
func (c Config) VCPUs() int { return cmp.Or(param.Atoi(c["vcpus"]), c.Cores()) }

// Drive is a parsed disk, CD drive or unused volume.
type Drive struct {
	Key    string
	Values map[string]string
}

const CloudInitSize = 4 * param.MiB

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

// CopyFormat is the format that a copy of the drive gets. Release 8 keeps TPM state raw, whatever is asked.
func (d Drive) CopyFormat(release int, asked string) string {
	if d.Key == "tpmstate0" && release < 9 {
		return "raw"
	}
	return asked
}

// Managed is true of a volume on a storage, as opposed to a path or an empty drive.
func (d Drive) Managed() bool {
	return strings.Contains(d.File(), ":") && !strings.HasPrefix(d.File(), "/")
}

func (d Drive) WithVolume(volid string, size int64) Drive {
	values := maps.Clone(d.Values)
	values["file"], values["size"] = volid, param.FormatSize(size)
	delete(values, "format")
	delete(values, "import-from")
	return Drive{d.Key, values}
}

// Drives lists what is attached, in the order in which Proxmox looks for a boot device.
func (c Config) Drives() []Drive {
	return c.DrivesOf("ide", "scsi", "virtio", "sata", "efidisk", "tpmstate")
}

func (c Config) DrivesOf(families ...string) (drives []Drive) {
	for _, key := range c.Keys(families...) {
		drives = append(drives, ParseDrive(key, c[key]))
	}
	return drives
}

// Volumes lists the managed volumes, unused ones included.
func (c Config) Volumes() []Drive {
	return slices.DeleteFunc(append(c.Drives(), c.DrivesOf("unused")...), func(d Drive) bool { return !d.Managed() })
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
