package spec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// WhyNotBootable says why a VM could not boot a template's disk even after FitToDisk, or is empty.
func (s Node) WhyNotBootable(have, template proxmox.Settings, templateID int) string {
	firmware := func(of proxmox.Settings) string {
		if of["bios"] == "ovmf" {
			return "UEFI"
		}
		return "a BIOS"
	}
	arch := func(of proxmox.Settings) string { return cmp.Or(of["arch"], "x86_64") }
	installs := func(drive proxmox.Drive) bool { return isISO(drive) && s.bootsFrom(template, drive) }
	boot, _ := proxmox.BootDisk(template, templateID)
	lacked := slices.IndexFunc(template.Drives(), func(drive proxmox.Drive) bool {
		return drive.IsDisk() && drive.Slot != boot.Slot && have[drive.Slot] == ""
	})
	switch {
	case firmware(template) != firmware(have):
		return "The template has " + firmware(template) + " and the node " + firmware(have)
	case arch(template) != arch(have):
		return "The template is for " + arch(template) + " and the node is " + arch(have)
	case template["efidisk0"] == "" && firmware(have) == "UEFI" && proxmox.Enabled(have.Properties("efidisk0").Get("pre-enrolled-keys")):
		return "The node has Secure Boot, and the template has no EFI disk to replace the node's"
	case slices.ContainsFunc(template.Drives(), installs) && !slices.ContainsFunc(have.Drives(), isISO):
		return "The template boots an ISO, and the node has none"
	case lacked >= 0:
		return "The template's system may need its disk " + template.Drives()[lacked].Slot + ", which the node lacks"
	}
	return ""
}

// FitToDisk returns what a stopped VM needs to boot a template's disk: the bus and the controller that its system
// has drivers for, and q35 if the template has that. A q35 node stays one, for its PCIe devices. The old boot disk
// moves to the slot in which the new one will replace it.
func FitToDisk(have proxmox.Settings, id int, template proxmox.Settings, templateID int) proxmox.Settings {
	want := proxmox.Settings{}
	old, _ := proxmox.BootDisk(have, id)
	disk, _ := proxmox.BootDisk(template, templateID)
	if bus := busOf(disk); bus != busOf(old) {
		slot := disk.Slot
		for n := 0; have[slot] != ""; n++ {
			slot = bus + strconv.Itoa(n)
		}
		moved := proxmox.Properties{}.With("", old.Volume()).With("cache", old.Properties.Get("cache"))
		for _, option := range []string{"discard", "iothread", "ssd", "serial"} {
			moved = moved.With(option, disk.Properties.Get(option))
		}
		want[old.Slot], want[slot], want["boot"] = "", moved.String(), "order="+slot
	}
	// Both VirtIO controllers take the same driver.
	driver := func(controller string) string {
		return strings.TrimSuffix(strings.TrimSuffix(controller, "-pci"), "-single")
	}
	if controller := cmp.Or(template["scsihw"], nodeController); busOf(disk) == "scsi" && driver(controller) != driver(cmp.Or(have["scsihw"], "lsi")) {
		want["scsihw"] = controller
	}
	if template.IsQ35() && !have.IsQ35() {
		want["machine"] = template["machine"]
		for _, slot := range have.Numbered(proxmox.PCI.SlotPrefix()) {
			if have.Device(proxmox.PCI, slot).Mapping != "" {
				want[slot] = have.Properties(slot).With("pcie", "1").String()
			}
		}
	}
	// A template that keeps its cloud-init drive off IDE may have no driver for that. The seed makes a new drive.
	onIDE := func(drive proxmox.Drive) bool { return drive.IsCloudInit() && busOf(drive) == "ide" }
	if i := slices.IndexFunc(have.Drives(), onIDE); i >= 0 && want["machine"] != "" && !slices.ContainsFunc(template.Drives(), onIDE) {
		want[have.Drives()[i].Slot] = ""
	}
	return want
}

func busOf(drive proxmox.Drive) string { return strings.TrimRight(drive.Slot, "0123456789") }

// FirmwareDisks returns the firmware's volumes that come with a new boot disk. The EFI disk is the source's, since
// it has the boot entries and the Secure Boot keys for that system. A node keeps its TPM, to which its data disks
// may be sealed.
func FirmwareDisks(have, source proxmox.Settings, storage proxmox.Storage, format string) proxmox.Settings {
	want := proxmox.Settings{}
	if ReplacesEFIDisk(source) {
		efi := source.Properties("efidisk0")
		want["efidisk0"] = efi.WithMain("file", storage.Name+":0").With("size", "").With("format", format).
			With("efitype", cmp.Or(efi.Get("efitype"), "2m")).With("pre-enrolled-keys", proxmox.Flag(proxmox.Enabled(efi.Get("pre-enrolled-keys")))).
			With("import-from", source.Drive("efidisk0").Volume()).String()
	}
	if source["tpmstate0"] != "" && have["tpmstate0"] == "" {
		want["tpmstate0"] = NewTPM(source.Drive("tpmstate0"), storage)
	}
	return want
}

// ReplacesEFIDisk tells whether a rebuild from a template does so. Under a BIOS an EFI disk is not used.
func ReplacesEFIDisk(template proxmox.Settings) bool {
	return template["bios"] == "ovmf" && template["efidisk0"] != ""
}
