package template

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/mark"
)

// isoDiskGiB is the least that Talos installs to.
const isoDiskGiB = 10

// fromImage ends with a stopped VM that is ready to be converted.
func (b *build) fromImage(ctx context.Context, host string) (proxmox.VM, error) {
	file, err := b.stage(ctx, host)
	if err != nil {
		return proxmox.VM{}, err
	}
	// A VM shows its mark only once it is created, so the slow import is a step of its own.
	at, err := b.claimID(ctx, host, func(id int, description string) error {
		settings := b.spec.hardware()
		settings["description"] = description
		return b.api.CreateVM(ctx, proxmox.VM{Host: host, ID: id}, b.spec.Pool, settings)
	})
	if err != nil {
		return at, fmt.Errorf("creating a VM on %s: %w", host, err)
	}
	tflog.Info(ctx, "Importing the image", map[string]any{"vm_id": at.ID, "host": host})
	if err := b.configure(ctx, at, b.disks(file)); err != nil {
		return at, fmt.Errorf("importing the image into VM %d: %w", at.ID, err)
	}
	if err := b.grow(ctx, at); err != nil {
		return at, err
	}
	if b.spec.Prepare != nil {
		if err := b.prepare(ctx, at, file.storage); err != nil {
			return at, err
		}
	}
	// Proxmox cannot clone a qcow2 cloud-init drive onto LVM with volume chains. Snapshots pass it over.
	return at, b.configure(ctx, at, proxmox.Settings{"ide2": b.spec.Storage + ":cloudinit,format=raw"})
}

func (b *build) disks(file stagedFile) proxmox.Settings {
	if file.format == image.ISO {
		// The empty disk is passed over until something is installed on it.
		return proxmox.Settings{
			bootSlot: b.bootDisk(cmp.Or(b.spec.DiskGiB, isoDiskGiB)).String(),
			isoSlot:  file.volume + ",media=cdrom", "boot": "order=" + bootSlot + ";" + isoSlot,
		}
	}
	storage, _ := b.listing.Storage(b.spec.Storage, "")
	disk := b.bootDisk(0).With("format", storage.CopyFormat()).With("import-from", file.volume)
	return proxmox.Settings{bootSlot: disk.String(), "boot": "order=" + bootSlot}
}

func (b *build) bootDisk(sizeGiB int64) proxmox.Properties {
	disk := proxmox.ParseProperties(fmt.Sprintf("%s:%d,discard=on,iothread=1", b.spec.Storage, sizeGiB))
	if storage, _ := b.listing.Storage(b.spec.Storage, ""); storage.KeepsQcow2() {
		return disk.With("format", "qcow2")
	}
	return disk
}

func (b *build) grow(ctx context.Context, at proxmox.VM) error {
	if b.spec.DiskGiB == 0 {
		return nil
	}
	return b.write(ctx, at, func(c vm) error {
		if c.drive(bootSlot).SizeMiB() >= b.spec.DiskGiB<<10 {
			return nil
		}
		return b.api.Resize(ctx, at, bootSlot, b.spec.DiskGiB<<10, c.digest)
	})
}

// replicate clones beside the source and migrates, since Proxmox clones across hosts only on shared storage.
func (b *build) replicate(ctx context.Context, source vm, host string) (proxmox.VM, error) {
	storage, _ := b.listing.Storage(b.spec.Storage, source.Host)
	clone := proxmox.Clone{Name: b.spec.Name, Pool: b.spec.Pool, Storage: b.spec.Storage, Format: storage.CloneFormat(source.drive(bootSlot))}
	at, err := b.claimID(ctx, source.Host, func(id int, description string) error {
		clone.ID, clone.Description = id, description
		if _, err := b.checked(ctx, source.VM); err != nil {
			return err
		}
		return b.api.Clone(ctx, source.VM, clone)
	})
	if err == nil && at.Host != host {
		b.made = append(b.made, proxmox.VM{Host: host, ID: at.ID})
		err = b.write(ctx, at, func(vm) error { return b.api.Migrate(ctx, at, host, "") })
	}
	if err != nil {
		return at, fmt.Errorf("copying template %d to %s: %w", source.ID, host, err)
	}
	return proxmox.VM{Host: host, ID: at.ID}, nil
}

// claimID tries free-looking ids until create wins one. Proxmox reserves none.
func (b *build) claimID(ctx context.Context, host string, create func(id int, description string) error) (proxmox.VM, error) {
	ids, offset := DefaultIDs, rand.IntN(DefaultIDs.Size())
	if b.spec.IDRange != nil {
		ids, offset = *b.spec.IDRange, 0
	}
	for id := range ids.IDs(offset) {
		if _, listed := b.listing.Guests[id]; listed || slices.ContainsFunc(b.made, func(at proxmox.VM) bool { return at.ID == id }) {
			continue
		}
		mk := mark.Template{ID: id, Name: b.spec.Name, Content: b.spec.Content, Owner: b.owner, Stage: mark.Unfinished, Pool: b.spec.Pool}
		err := patiently(ctx, func() error { return create(id, mk.Description("")) })
		if proxmox.IsIDConflict(err, id) {
			continue
		}
		at := proxmox.VM{Host: host, ID: id}
		if err == nil || proxmox.IsOutcomeUnknown(err) {
			b.made = append(b.made, at)
		}
		if err == nil {
			err = b.pin(ctx, at)
		}
		return at, err
	}
	return proxmox.VM{}, problem.At("vm_id_range", "No id is free for the template "+b.spec.Name,
		"All from %d to %d are taken. Widen vm_id_range: while an image is renewed, each copy needs two ids.", ids.From, ids.To)
}
