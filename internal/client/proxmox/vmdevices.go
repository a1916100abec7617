package proxmox

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/lists"
)

// Drive is a disk, a CD-ROM or the cloud-init drive.
type Drive struct {
	Slot       string
	Properties Properties
	// owner is what Proxmox says, for a volume whose name does not tell.
	owner int
}

var (
	driveKey        = regexp.MustCompile(`^(scsi|virtio|sata|ide|efidisk|tpmstate|unused)\d+$`)
	cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.\w+)?$`)
)

// Volume is the volume id, such as local-lvm:vm-120-disk-0.
func (d Drive) Volume() string { return d.Properties.Get("", "file") }

// Storage is empty for an empty CD-ROM or a host device.
func (d Drive) Storage() string {
	if storage, _, ok := strings.Cut(d.Volume(), ":"); ok && !strings.HasPrefix(storage, "/") {
		return storage
	}
	return ""
}

// SizeMiB is 0 when the config does not say.
func (d Drive) SizeMiB() int64 {
	size, err := parseSizeMiB(d.Properties.Get("size"))
	if err != nil {
		return 0
	}
	return size
}

// IsCloudInit tells whether Proxmox generates the drive's content.
func (d Drive) IsCloudInit() bool { return cloudInitVolume.MatchString(d.Volume()) }

// IsQcow2 goes by the volume's name, as Proxmox does.
func (d Drive) IsQcow2() bool { return strings.HasSuffix(d.Volume(), ".qcow2") }

// IsDisk tells whether the guest sees a hard disk.
func (d Drive) IsDisk() bool {
	firmware := d.Slot == "efidisk0" || d.Slot == "tpmstate0"
	return !firmware && !d.IsCloudInit() && d.Properties.Get("media") != "cdrom"
}

// Drives returns what is attached, in the order in which a boot disk is looked for.
func (s Settings) Drives() []Drive {
	var drives []Drive
	for _, bus := range []string{"scsi", "virtio", "sata", "ide", "efidisk", "tpmstate"} {
		for _, slot := range s.Numbered(bus) {
			drives = append(drives, s.Drive(slot))
		}
	}
	return drives
}

// BootOrder returns the devices that the firmware tries, from either syntax.
func (s Settings) BootOrder() []string {
	if order := s.Properties("boot").Get("order"); order != "" {
		return strings.Split(order, ";")
	}
	return strings.Fields(s["bootdisk"])
}

// NIC is a virtual network card, with the addresses that cloud-init gives it.
type NIC struct {
	Index      int
	Properties Properties
	IPConfig   Properties
}

var macAddress = regexp.MustCompile(`^([[:xdigit:]]{2}:){5}[[:xdigit:]]{2}$`)

// MAC is in upper case.
func (n NIC) MAC() string { return strings.ToUpper(n.Properties.Get(n.macKey())) }

// WithMAC returns the card's properties with another address and the same model.
func (n NIC) WithMAC(mac string) Properties { return n.Properties.With(n.macKey(), mac) }

// macKey is the model's name, since Proxmox writes "virtio=MAC".
func (n NIC) macKey() string {
	if i := slices.IndexFunc(n.Properties, func(p property) bool { return macAddress.MatchString(p.value) }); i >= 0 {
		return n.Properties[i].key
	}
	return "virtio"
}

// VLAN is 0 for untagged traffic.
func (n NIC) VLAN() int { return number(n.Properties.Get("tag"), 0) }

// MTU is 0 when unset and 1 when it follows the bridge.
func (n NIC) MTU() int { return number(n.Properties.Get("mtu"), 0) }

// NIC returns the card in a slot. Its properties are empty if there is none.
func (s Settings) NIC(index int) NIC {
	n := strconv.Itoa(index)
	return NIC{index, s.Properties("net" + n), s.Properties("ipconfig" + n)}
}

// NICs returns the cards in slot order.
func (s Settings) NICs() []NIC {
	return lists.Map(s.Numbered("net"), func(key string) NIC { return s.NIC(number(key[len("net"):], 0)) })
}

// ownDisks returns the hard disks that the VM owns. Any other is the CSI driver's, or a stranger's.
func ownDisks(have Settings, id int) []Drive {
	return slices.DeleteFunc(have.Drives(), func(d Drive) bool { return !d.IsDisk() || d.Owner() != id })
}

// BootDisk is the first of the VM's own disks in its boot order, or else on its buses.
func BootDisk(have Settings, id int) (Drive, bool) {
	disks := ownDisks(have, id)
	for _, slot := range have.BootOrder() {
		if i := slices.IndexFunc(disks, func(d Drive) bool { return d.Slot == slot }); i >= 0 {
			return disks[i], true
		}
	}
	if len(disks) == 0 {
		return Drive{}, false
	}
	return disks[0], true
}

// DiskBySerial finds a data disk or the seed. The guest sees it as /dev/disk/by-id/virtio-SERIAL.
func DiskBySerial(have Settings, serial string) (Drive, bool) {
	drives := have.Drives()
	i := slices.IndexFunc(drives, func(d Drive) bool { return d.Properties.Get("serial") == serial })
	if i < 0 {
		return Drive{}, false
	}
	return drives[i], true
}

// CacheMode keeps the host's cache out, since it holds writes that etcd takes for synced. On Btrfs
// direct writes cause checksum errors, so there the choice is Proxmox's, which honours flushes.
func CacheMode(storage Storage) string {
	if storage.Type == "btrfs" {
		return ""
	}
	return "none"
}

// NewDisk asks for a volume. On file storage it is qcow2, or the VM could not be snapshotted.
func NewDisk(storage Storage, size, serial string) Properties {
	disk := Properties{}.With("", storage.Name+":"+size).With("serial", serial).With("cache", CacheMode(storage))
	if storage.KeepsQcow2() {
		return disk.With("format", "qcow2")
	}
	return disk
}
