package qemuconf

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

var (
	ImageFormats = param.Enum("raw", "qcow2", "vmdk")
	volumeKeys   = param.Set{"file": param.DriveFile.Required(), "format": ImageFormats, "import-from": param.DriveFile, "size": param.DiskSize}
	diskKeys     = volumeKeys.With(throttleKeys(), param.Set{
		"aio": param.Enum("native", "threads", "io_uring"), "backup": param.Bool, "detect_zeroes": param.Bool,
		"cache":   param.Enum("none", "writethrough", "writeback", "unsafe", "directsync"),
		"discard": param.Enum("ignore", "on"), "media": param.Enum("cdrom", "disk"), "replicate": param.Bool, "shared": param.Bool,
		"snapshot": param.Bool, "serial": param.URLEncoded.MaxLength(60),
		"rerror": param.Enum("ignore", "report", "stop"), "werror": param.Enum("enospc", "ignore", "report", "stop"),
	})
	ataKeys    = param.Set{"ssd": param.Bool, "wwn": param.Match(`0x[0-9a-fA-F]{16}`)}
	virtioKeys = param.Set{"iothread": param.Bool, "ro": param.Bool}
	scsiKeys   = diskKeys.With(ataKeys, virtioKeys, param.Set{
		"queues": param.Int.Min(2), "scsiblock": param.Bool, "product": param.String, "vendor": param.String,
	})
	DriveOptions = param.Set{
		"efidisk0": driveFormat(volumeKeys.With(param.Set{
			"efitype": param.Enum("2m", "4m"), "pre-enrolled-keys": param.Bool, "ms-cert": param.String.Since(9),
		})).Spec(),
		"tpmstate0": driveFormat(volumeKeys.With(param.Set{"version": param.Enum("v1.2", "v2.0"), "format": ImageFormats.Since(9)})).Spec(),
	}.With(
		param.Numbered("ide", 4, driveFormat(diskKeys.With(ataKeys, param.Set{"model": param.URLEncoded})).Spec()),
		param.Numbered("sata", 6, driveFormat(diskKeys.With(ataKeys)).Spec()),
		param.Numbered("scsi", 31, driveFormat(scsiKeys).Spec()),
		param.Numbered("virtio", 16, driveFormat(diskKeys.With(virtioKeys)).Spec()),
	)
	UnusedOptions = param.Numbered("unused", 256, driveFormat(param.Set{"file": param.VolumeID.Required()}).Spec())

	NetFormat      = newNetFormat()
	memoryFormat   = param.Properties{Default: "current", Keys: param.Set{"current": param.Int.Min(16).Required()}}
	bootFormat     = param.Properties{Default: "legacy", Keys: param.Set{"legacy": param.Match(`[acdn]{1,4}`), "order": bootDevice.List()}}
	IPConfigFormat = param.Properties{Keys: param.Set{
		"ip": param.IPv4Config, "gw": param.IPv4.Needs("ip"), "ip6": param.IPv6Config, "gw6": param.IPv6.Needs("ip6"),
	}}
	CICustomFormat = param.Properties{Keys: param.Set{
		"user": param.VolumeID, "network": param.VolumeID, "meta": param.VolumeID, "vendor": param.VolumeID,
	}}
	AgentFormat = param.Properties{Default: "enabled", Keys: param.Set{
		"enabled": param.Bool.Required(), "fstrim_cloned_disks": param.Bool, "freeze-fs-on-backup": param.Bool,
		"freeze-fs": param.Bool.Since(9), "type": param.Enum("virtio", "isa"),
	}}
	CPUFormat = param.Properties{Default: "cputype", Keys: param.Set{
		"cputype": param.String, "flags": param.Match(`[+-][\w.-]+(;[+-][\w.-]+)*`), "hidden": param.Bool, "hv-vendor-id": param.String,
		"phys-bits": param.String, "guest-phys-bits": param.Int, "reported-model": param.String,
	}}
	smbiosText   = param.Match(`[A-Za-z0-9+/]+={0,2}`)
	SMBIOSFormat = param.Properties{Keys: param.Set{
		"uuid": param.Match(uuidPattern), "base64": param.Bool, "family": smbiosText, "manufacturer": smbiosText,
		"product": smbiosText, "serial": smbiosText, "sku": smbiosText, "version": smbiosText,
	}}
	PCIFormat = param.Properties{Default: "host", Keys: param.Set{
		"host": param.String, "mapping": param.ConfigID, "pcie": param.Bool, "rombar": param.Bool, "x-vga": param.Bool,
		"legacy-igd": param.Bool, "mdev": param.String, "romfile": param.String, "device-id": param.String, "vendor-id": param.String,
		"sub-device-id": param.String, "sub-vendor-id": param.String, "driver": param.Enum("vfio", "keep").Since(9),
	}}
	machineFormat = param.Properties{Default: "type", Keys: param.Set{
		"type":   param.Match(`pc|q35|(pc(-i440fx|-q35)?|virt)-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt`),
		"viommu": param.Enum("intel", "virtio"), "enable-s3": param.Bool, "enable-s4": param.Bool, "aw-bits": param.Number.Since(9),
	}}
	VGAFormat = param.Properties{Default: "type", Keys: param.Set{
		"type":   param.Enum(strings.Fields("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware")...),
		"memory": param.Int.Min(4).Max(512), "clipboard": param.Enum("vnc"),
	}}
)

const uuidPattern = `[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`

// Options is every key of a VM's config that the API can write.
var Options = param.Set{
	"acpi": param.Bool, "affinity": param.String, "agent": AgentFormat.Spec(), "allow-ksm": param.Bool.Since(9), "amd-sev": param.String,
	"arch": param.Enum("x86_64", "aarch64"), "args": param.String, "audio0": audioFormat.Spec(), "autostart": param.Bool,
	"balloon": param.Int.Min(0), "bios": param.Enum("seabios", "ovmf"), "boot": bootFormat.Spec(),
	"bootdisk": param.Match(`(ide|sata|scsi|virtio)\d+`), "cicustom": CICustomFormat.Spec(), "cipassword": param.String,
	"citype": param.Enum("configdrive2", "nocloud", "opennebula"), "ciupgrade": param.Bool, "ciuser": param.String,
	"cores": param.Int.Min(1), "cpu": CPUFormat.Spec().Format(checkCPUType), "cpulimit": param.Number.Min(0).Max(128),
	"cpuunits": param.Int.Min(1).Max(262144), "description": param.String.MaxLength(8192), "freeze": param.Bool,
	"hookscript": param.VolumeID, "hotplug": param.String.Format(checkHotplug), "hugepages": param.Enum("any", "2", "1024"), "ivshmem": param.String,
	"keephugepages": param.Bool, "keyboard": keyboards, "kvm": param.Bool, "localtime": param.Bool,
	"lock":    param.Enum(strings.Fields("backup clone create migrate rollback snapshot snapshot-delete suspending suspended")...),
	"machine": machineFormat.Spec(), "memory": memoryFormat.Spec(), "migrate_downtime": param.Number.Min(0),
	"migrate_speed": param.Int.Min(0), "name": param.DNSName, "nameserver": param.Address.List(), "numa": param.Bool, "onboot": param.Bool,
	"ostype":     param.Enum(strings.Fields("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris")...),
	"protection": param.Bool, "reboot": param.Bool, "rng0": rngFormat.Spec(),
	"scsihw":       param.Enum("lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi"),
	"searchdomain": param.String, "shares": param.Int.Min(0).Max(50000), "smbios1": SMBIOSFormat.Spec().MaxLength(512),
	"smp": param.Int.Min(1), "sockets": param.Int.Min(1), "spice_enhancements": param.String, "sshkeys": param.URLEncoded,
	"startdate": startDate, "startup": startup, "tablet": param.Bool, "tags": param.Tags, "tdf": param.Bool,
	"template": param.Bool, "intel-tdx": param.String.Since(9),
	"vcpus": param.Int.Min(1), "vga": VGAFormat.Spec(), "vmgenid": param.Match(uuidPattern + `|[01]`),
	"vmstatestorage": param.StorageID, "watchdog": watchdogFormat.Spec(),
}.With(
	DriveOptions, UnusedOptions, param.Numbered("net", 32, NetFormat.Spec()), param.Numbered("ipconfig", 32, IPConfigFormat.Spec()),
	param.Numbered("hostpci", 16, PCIFormat.Spec()), param.Numbered("serial", 4, param.Match(`/dev/.+|socket`)),
	param.Numbered("numa", 8, numaFormat.Spec()), param.Numbered("usb", 14, usbFormat.Spec()), param.Numbered("virtiofs", 10, virtiofsFormat.Spec()),
	param.Numbered("parallel", 3, param.String),
)

func driveFormat(keys param.Set) param.Properties {
	return param.Properties{Default: "file", Keys: keys, Aliases: map[string]string{"volume": "file"}}
}

func throttleKeys() param.Set {
	keys := param.Set{}
	for _, direction := range []string{"", "_rd", "_wr"} {
		keys["mbps"+direction], keys["mbps"+direction+"_max"] = param.Number, param.Number
		keys["iops"+direction], keys["iops"+direction+"_max"], keys["bps"+direction] = param.Int, param.Int, param.Int
		keys["iops"+direction+"_max_length"], keys["bps"+direction+"_max_length"] = param.Int.Min(1), param.Int.Min(1)
	}
	return keys
}

func newNetFormat() param.Properties {
	models := strings.Fields("e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3")
	format := param.Properties{Default: "model", KeyAliases: map[string]param.KeyAlias{}, Keys: param.Set{
		"model": param.Enum(models...).Required(), "macaddr": param.MAC, "bridge": param.BridgeID, "firewall": param.Bool,
		"link_down": param.Bool, "mtu": param.Int.Min(1).Max(65520), "queues": param.Int.Min(0).Max(64), "rate": param.Number.Min(0),
		"tag": param.Int.Min(1).Max(4094), "trunks": idRanges,
	}}
	for _, model := range models {
		format.KeyAliases[model] = param.KeyAlias{NameTo: "model", ValueTo: "macaddr"}
	}
	return format
}

// builtinCPU knows the families of QEMU's models, not each variant of them.
var builtinCPU = regexp.MustCompile(`^(host|max|(kvm|qemu)(32|64)|x86-64-v(2|2-AES|3|4)|486|pentium[23]?|core2?duo|athlon|phenom|Opteron_G[1-5]|` +
	`(Conroe|Penryn|Nehalem|Westmere|(Sandy|Ivy)Bridge|Haswell|Broadwell|(Sky|Cascade|Cooper|Ice)lake|KnightsMill|` +
	`(Sapphire|Granite)Rapids|(Sierra|Clearwater)Forest|EPYC)(-\w+)*|custom-.+)$`)

func checkCPUType(text string) error {
	switch kind := CPUFormat.Parse(text)["cputype"]; {
	case kind == "":
		return reply.Fail("CPU is missing cputype")
	case !builtinCPU.MatchString(kind):
		return reply.Fail("Built-in cputype '%s' is not defined (missing 'custom-' prefix?)", kind)
	}
	return nil
}

var SnapshotName = param.ConfigID.MaxLength(40)

const startupPart = `(\s*|((order|up|down)=)?\d+)`

// The formats of the options that pvesim stores without acting on them.
var (
	idRanges    = param.Match(`\d+(-\d+)?(;\d+(-\d+)?)*`)
	audioFormat = param.Properties{Keys: param.Set{
		"device": param.Enum("ich9-intel-hda", "intel-hda", "AC97").Required(), "driver": param.Enum("spice", "none"),
	}}
	numaFormat = param.Properties{Keys: param.Set{
		"cpus": idRanges.Required(), "hostnodes": idRanges, "memory": param.Number, "policy": param.Enum("preferred", "bind", "interleave"),
	}}
	rngFormat = param.Properties{Default: "source", Keys: param.Set{
		"source": param.Enum("/dev/urandom", "/dev/random", "/dev/hwrng").Required(), "max_bytes": param.Int, "period": param.Int,
	}}
	watchdogFormat = param.Properties{Default: "model", Keys: param.Set{
		"model": param.Enum("i6300esb", "ib700"), "action": param.Enum("reset", "shutdown", "poweroff", "pause", "debug", "none"),
	}}
	keyboards = param.Enum(strings.Fields("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")...)
	startDate = param.Match(`now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?`)

	startup    = param.Formatted(startupPart+`(,`+startupPart+`)*`, "unable to parse startup options")
	bootDevice = param.Formatted(`(ide|sata|scsi|virtio|net|usb|hostpci)\d+`, "invalid boot device '%s'")
)

func checkHotplug(text string) error {
	for _, feature := range param.Split(text) {
		if text != "0" && text != "1" && !slices.Contains(strings.Fields("network disk cpu memory usb cloudinit"), feature) {
			return reply.Fail("invalid hotplug feature '%s'", feature)
		}
	}
	return nil
}
