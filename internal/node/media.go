package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/seedupload"
)

// media is cloud-init data that lies ready for the VM's config to name.
type media struct {
	build *build
	// keys are the settings that do not depend on the VM's drives.
	keys proxmox.Settings
	// upload is the file to import as the seed disk, if that is the delivery.
	upload string
	// stale holds the seed disk of an earlier delivery, which this one replaces.
	stale []string
}

// deliver puts the node's cloud-init data on its host. shaped is the VM's config to be.
func (b *build) deliver(ctx context.Context, shaped proxmox.Settings) (*media, error) {
	d := &media{build: b, keys: b.spec.proxmoxCloudInit(shaped)}
	if seed, ok := b.machine.dataDisk(SeedSerial); ok {
		d.stale = []string{seed.Volume()}
	}
	delivery := b.spec.CloudInit.delivery()
	if delivery == ByProxmox {
		return d, nil
	}
	files, err := b.service.render(ctx, b.spec, b.machine.at, shaped, b.part == initialiser)
	if err != nil {
		return d, err
	}
	if delivery == BySnippet {
		d.keys["cicustom"] = b.spec.cicustom(shaped, b.site.media.Name, files)
		return d, b.writeSnippets(ctx, files)
	}
	d.keys["cicustom"] = ""
	return d, d.uploadSeed(ctx, files)
}

// fileStem is the same in every run, so that a repeat overwrites what an interrupted one left.
// Neither name can hold an underscore.
func (s Spec) fileStem() string { return filePrefix + s.Cluster + "_" + s.Name }

const filePrefix = "pve-k8s_"

func (b *build) uploadTo(host string) seedupload.File {
	return seedupload.File{Host: host, Storage: b.site.media.Name, Name: b.spec.fileStem() + ".raw"}
}

func (b *build) plannedUploads() seedupload.List {
	if b.spec.CloudInit.delivery() != ByDisk {
		return ""
	}
	return seedupload.ListOf(b.uploadTo(b.site.host.Name))
}

func (d *media) uploadSeed(ctx context.Context, files cloudinit.Files) error {
	b := d.build
	image, err := files.Image()
	if err != nil {
		return err
	}
	upload := b.uploadTo(b.machine.at.Host)
	d.upload = upload.Name
	if err := b.machine.upload(ctx, upload, image); err != nil {
		return fmt.Errorf("uploading the cloud-init data to %s: %w", b.site.media.Name, err)
	}
	return nil
}

// settings leaves the VM with exactly one cidata volume, since a guest reads whichever it finds first.
func (d *media) settings(m *Machine) proxmox.Settings {
	have, want := m.config.Next, maps.Clone(d.keys)
	drives := have.Drives()
	generated := slices.IndexFunc(drives, proxmox.Drive.IsCloudInit)
	storage := d.build.site.storage
	seed, seeded := m.dataDisk(SeedSerial)
	switch {
	case d.upload == "" && seeded:
		want[seed.Slot] = ""
	case d.upload != "" && (!seeded || slices.Contains(d.stale, seed.Volume())):
		source := proxmox.ImportVolume(d.build.site.media.Name, d.upload)
		slot := cmp.Or(seed.Slot, freeSlot(have, []string{seedSlot, "scsi30"}))
		want[slot] = newDisk(storage, "0", SeedSerial).With("format", m.importFormat(storage)).With("import-from", source).String()
	}
	if d.upload == "" && generated < 0 {
		want[freeSlot(have, generatedSlots(have))] = storage.Name + ":cloudinit"
	}
	if d.upload != "" && generated >= 0 {
		want[drives[generated].Slot] = ""
	}
	return want
}

// generatedSlots prefers IDE, except under UEFI, where Debian's cloud kernel sees no IDE drive.
func generatedSlots(have proxmox.Settings) []string {
	slots := []string{"ide2", "ide0", "ide1", "ide3", "scsi30"}
	if have["bios"] == "ovmf" {
		slices.Reverse(slots)
	}
	return slots
}

func freeSlot(have proxmox.Settings, slots []string) string {
	return slots[max(slices.IndexFunc(slots, func(slot string) bool { return have[slot] == "" }), 0)]
}
