package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

func always(key, value string) func(clone) proxmox.Settings {
	return func(clone) proxmox.Settings { return proxmox.Settings{key: value} }
}

const nodeController = "virtio-scsi-single"

func fillIn(c clone) proxmox.Settings {
	want := proxmox.Settings{}
	for key, value := range map[string]string{"serial0": "socket", "scsihw": nodeController} {
		if c.have[key] == "" {
			want[key] = value
		}
	}
	return want
}

func isHostPort(value string) bool { return strings.HasPrefix(value, "/dev/") }

// bootstrapAgent gives the agent that the bootstrap installs the VirtIO channel on which it listens.
func bootstrapAgent(c clone) proxmox.Settings {
	if c.Bootstrap.Distribution == "" || c.Agent != nil && !*c.Agent || c.have.AgentEnabled() && c.have.Properties("agent").Get("type") != "isa" {
		return nil
	}
	return proxmox.Settings{"agent": c.have.Properties("agent").WithMain("enabled", "1").With("type", "").String()}
}

// ordinaryRunning removes what makes a VM start paused, stay off after a reboot, ignore a shutdown, or boot with
// a clock by which the cluster's certificates are not valid.
func ordinaryRunning(c clone) proxmox.Settings {
	want := proxmox.Settings{}
	for key, usual := range map[string]bool{"freeze": false, "reboot": true, "acpi": true, "localtime": false} {
		if value := c.have[key]; value != "" && proxmox.Enabled(value) != usual {
			want[key] = ""
		}
	}
	if date := c.have["startdate"]; date != "" && date != "now" {
		want["startdate"] = ""
	}
	return want
}

const emptyCD = "none,media=cdrom"

func isISO(drive proxmox.Drive) bool { return strings.Contains(drive.Volume(), ":iso/") }

// nodeDrives ejects the ISOs that were left in the template, since a VM does not start once its ISO is deleted.
// A disk loses a WWN that every clone would have, and the flags that discard its writes or call a copy shared.
func nodeDrives(c clone) proxmox.Settings {
	want := proxmox.Settings{}
	for _, drive := range c.have.Drives() {
		switch {
		case isISO(drive) && !c.bootsFrom(c.have, drive):
			want[drive.Slot] = emptyCD
		case drive.IsDisk() && drive.Owner() == c.id:
			storage, _ := c.listing.Storage(drive.Storage(), "")
			want[drive.Slot] = drive.Properties.With("cache", proxmox.CacheMode(storage)).With("wwn", "").With("snapshot", "").With("shared", "").String()
		}
	}
	return want
}

// builtISOPrefix begins the name of the ISO of a template that pve_k8s_template built, whose disk is empty.
const builtISOPrefix = "pve-k8s-template_"

// stockInstaller matches the ISOs that install a system only with someone at the console, or with Packer.
var stockInstaller = regexp.MustCompile(`(?i)live-server|netinst|-(dvd1?|minimal|boot)\.iso$|packer`)

// bootsFrom tells whether the template's disk may be empty, and this ISO be what installs the node, as with Talos.
// Proxmox does not say what a disk holds. One that cloud-init is to set up has a system.
func (s Node) bootsFrom(template proxmox.Settings, iso proxmox.Drive) bool {
	if strings.Contains(iso.Volume(), "/"+builtISOPrefix) {
		return true
	}
	usesCloudInit := s.Bootstrap.Distribution != "" || cloudInitHeader.MatchString(s.CloudInit.UserData.Text)
	bootable := slices.Contains(template.BootOrder(), iso.Slot) || strings.Contains(legacyBootOrder(template), "d")
	return bootable && !usesCloudInit && !stockInstaller.MatchString(iso.Volume())
}

var cloudInitHeader = regexp.MustCompile(`^(#cloud-config|#!|## template:|Content-Type:|MIME-Version:)`)

// legacyBootOrder returns letters such as cdn, for disk, CD and network. It is empty where devices are named.
func legacyBootOrder(have proxmox.Settings) string {
	if boot := have.Properties("boot"); len(boot) > 0 {
		return boot.Get("", "legacy")
	}
	return "cdn"
}

// bootFromDisk puts the disk first, so that a node never boots into a PXE or ISO installer once it has a system.
func bootFromDisk(c clone) proxmox.Settings {
	disk, _ := proxmox.BootDisk(c.have, c.id)
	order, legacy := c.have.BootOrder(), legacyBootOrder(c.have)
	if len(order) > 0 && order[0] == disk.Slot && (legacy == "" || legacy[0] == 'c') {
		return nil
	}
	order = []string{disk.Slot}
	for _, drive := range c.have.Drives() {
		if isISO(drive) {
			order = append(order, drive.Slot)
		}
	}
	return proxmox.Settings{"boot": "order=" + strings.Join(order, ";")}
}

func connectedNICs(c clone) proxmox.Settings {
	want := c.NICSettings(c.have, true)
	for _, nic := range c.have.With(want).NICs() {
		if proxmox.Enabled(nic.Properties.Get("link_down")) {
			want["net"+strconv.Itoa(nic.Index)] = nic.Properties.With("link_down", "").String()
		}
	}
	return want
}

func ownSerial(c clone) proxmox.Settings {
	return proxmox.Settings{"smbios1": withSerial(c.have, c.serial(c.have, c.id))}
}

// noCloudFormat makes Proxmox put our snippets on the kind of drive that they are written for.
func noCloudFormat(c clone) proxmox.Settings {
	if format := c.have["citype"]; format == "" || format == "nocloud" || c.CloudInit.DeliveredBy() != BySnippet {
		return nil
	}
	return proxmox.Settings{"citype": "nocloud"}
}

// NewTPM asks for a blank TPM like another. Proxmox copies a TPM's keys into each clone, and makes new ones only
// at the first start with a blank one.
func NewTPM(like proxmox.Drive, storage proxmox.Storage) string {
	tpm := proxmox.Properties{}.With("", storage.Name+":1").With("version", like.Properties.Get("version"))
	if like.IsQcow2() { // Only then is this Proxmox known to take a format here.
		tpm = tpm.With("format", storage.CopyFormat())
	}
	return tpm.String()
}
