package spec

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// decision is what becomes of a key of the template in a node.
type decision string

const (
	kept       decision = "Kept"
	overridden decision = "Overridden"
	// A refused key is kept, unless it has a value that no node can work with.
	refused decision = "Refused"
	// Proxmox itself leaves these out of a clone, or gives them new values.
	notCloned decision = "Not cloned"
)

// rule decides some keys of a VM's configuration.
type rule struct {
	// keys are spelled as in Proxmox's API schema, where net[n] stands for net0, net1 and so on.
	keys     string
	decision decision
	// override returns what a clone is given. It is nil for keys that an attribute or the seed writes.
	override func(clone) proxmox.Settings
	// refuse says what is wrong with a key of the resulting VM, if anything.
	refuse func(result proxmox.Settings, key string) *Objection
	// local tells that a value keeps the VM on its host, and is one that only root may remove.
	local func(value string) bool
}

// inheritance has a decision for every key, and the templates guide has the same rows. Overrides apply in this
// order, each to the result of those before it.
var inheritance = []rule{
	{keys: "cores sockets smp vcpus cpulimit memory numa[n]", decision: overridden, override: askedSize},
	{keys: "balloon", decision: overridden, override: always("balloon", "0")},
	{keys: "hotplug", decision: overridden, override: func(c clone) proxmox.Settings { return nodeHotplug(c.have) }},
	{keys: "onboot agent", decision: overridden, override: bootstrapAgent},
	{keys: "freeze reboot acpi startdate localtime", decision: overridden, override: ordinaryRunning},
	{keys: "ide[n] sata[n] scsi[n] virtio[n] cdrom", decision: overridden, override: nodeDrives, refuse: refuseHostDrive},
	{keys: "boot bootdisk", decision: overridden, override: bootFromDisk},
	{keys: "tpmstate0", decision: overridden},
	{keys: "net[n] ipconfig[n]", decision: overridden, override: connectedNICs},
	{keys: "name description protection smbios1", decision: overridden, override: ownSerial},
	{keys: "cicustom citype", decision: overridden, override: noCloudFormat},
	{keys: "ciuser cipassword sshkeys nameserver searchdomain ciupgrade tags", decision: kept},
	{keys: "cpu scsihw serial[n]", decision: kept, override: fillIn, local: isHostPort},
	{keys: "bios machine efidisk0 arch kvm ostype amd-sev intel-tdx", decision: kept},
	{keys: "hookscript virtiofs[n] rng0", decision: kept},
	{keys: "parallel[n] ivshmem", decision: kept, local: func(string) bool { return true }},
	{
		keys: "numa cpuunits shares allow-ksm keephugepages startup autostart watchdog vga audio0 spice_enhancements tablet keyboard tdf " +
			"migrate_downtime migrate_speed vmstatestorage meta",
		decision: kept,
	},
	{keys: "hostpci[n] usb[n]", decision: refused, refuse: refuseDevice},
	{keys: "affinity hugepages", decision: refused, refuse: refuseSize},
	{keys: "args", decision: refused, refuse: refuseArguments},
	{keys: "vmgenid unused[n] template lock digest parent snaptime vmstate runningcpu runningmachine running-nets-host-mtu", decision: notCloned},
}

// ruleFor returns the zero rule for a key that Proxmox has added since, which a node keeps.
func ruleFor(key string) rule {
	family := strings.TrimRight(key, "0123456789")
	if family != key && rulesByKey[family+"[n]"].keys != "" {
		key = family + "[n]"
	}
	return rulesByKey[key]
}

var rulesByKey = func() map[string]rule {
	rules := map[string]rule{}
	for _, r := range inheritance {
		for key := range strings.FieldsSeq(r.keys) {
			rules[key] = r
		}
	}
	return rules
}()

// clone is a VM that is about to become a node.
type clone struct {
	Node
	listing *proxmox.Listing
	have    proxmox.Settings
	id      int
}

// FirstHardware is what a clone is given before its first boot: the spec, what every node needs,
// and defaults for what the template leaves unset.
func (s Node) FirstHardware(listing *proxmox.Listing, have proxmox.Settings, id int) proxmox.Settings {
	c, want := clone{s, listing, have, id}, proxmox.Settings{}
	write := func(changes proxmox.Settings) {
		maps.Copy(want, changes)
		c.have = c.have.With(changes)
	}
	for _, attribute := range attributes {
		write(attribute.fallbacks(have))
	}
	write(s.Changes(c.have))
	for _, r := range inheritance {
		if r.override != nil {
			write(r.override(c))
		}
	}
	return want
}

// Result is the configuration of a node that is made from a template, apart from its seed and its data disks.
// Checks and placement go by this.
func (s Node) Result(listing *proxmox.Listing, template proxmox.Settings, id int) proxmox.Settings {
	return template.With(s.FirstHardware(listing, template, id))
}

// DonorResult is Result for a clone that only lends its disks to a rebuild, and never starts.
func DonorResult(template proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, bus := range proxmox.Buses {
		for _, slot := range template.Numbered(bus.SlotPrefix()) {
			if template.Device(bus, slot).Mapping != "" {
				want[slot] = ""
			}
		}
	}
	for _, drive := range template.Drives() {
		if want[drive.Slot] = drive.Properties.With("shared", "").String(); isISO(drive) {
			want[drive.Slot] = emptyCD
		}
	}
	return template.With(want)
}

// BeforeMove returns the part of a result that a clone needs to leave its template's host. Proxmox migrates no VM
// with a local ISO or with a mapping that the target lacks, and leaves behind a disk that is marked as shared.
func BeforeMove(have, result proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, bus := range proxmox.Buses {
		for _, slot := range have.Numbered(bus.SlotPrefix()) {
			if result[slot] != have[slot] {
				want[slot] = ""
			}
		}
	}
	for _, drive := range have.Drives() {
		if isISO(drive) || drive.Properties.Get("shared") != "" {
			want[drive.Slot] = result[drive.Slot]
		}
	}
	return want
}

// Objection is why a VM with some setting cannot be a node.
type Objection struct {
	Key string
	// Attribute is the one that cannot be met. It is empty if the setting is wrong for any node.
	Attribute string
	// Why completes the sentence that starts with the key. Instead is a way out other than removing the key.
	Why, Instead string
	// StopsClone tells that Proxmox does not even clone a template that has it.
	StopsClone bool
}

// Objections returns what is wrong with a resulting VM, in the order of its keys.
func Objections(result proxmox.Settings) (found []Objection) {
	for _, key := range slices.Sorted(maps.Keys(result)) {
		if refuse := ruleFor(key).refuse; refuse != nil {
			if objection := refuse(result, key); objection != nil {
				objection.Key = key
				found = append(found, *objection)
			}
		}
	}
	return found
}

// LocalKeys returns the keys for which Proxmox refuses to migrate a VM.
func LocalKeys(result proxmox.Settings) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(result)), func(key string) bool {
		local := ruleFor(key).local
		return local == nil || !local(result[key])
	})
}
