package template

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// isoDiskGiB is the least that Talos installs to.
const isoDiskGiB = 10

// fromImage makes a stopped VM from the image, ready to be converted to a template.
func (b *build) fromImage(ctx context.Context, host string) (replica, error) {
	file, err := b.stage(ctx, host)
	if err != nil {
		return replica{}, err
	}
	// A VM shows its mark only once it is created, so the slow import is a step of its own.
	c, err := b.create(ctx, host, proxmox.VM{}, func(id int, description string) error {
		settings := b.spec.hardware()
		settings["description"] = description
		return b.api.CreateVM(ctx, proxmox.VM{Host: host, ID: id}, b.spec.Pool, settings)
	})
	if err != nil {
		return c, fmt.Errorf("creating a VM on %s: %w", host, err)
	}
	tflog.Info(ctx, "Importing the image", map[string]any{"vm_id": c.ID, "host": host})
	if err := c.configure(ctx, b.disks(file)); err != nil {
		return c, fmt.Errorf("importing the image into VM %d: %w", c.ID, err)
	}
	if err := b.grow(ctx, c); err != nil {
		return c, err
	}
	if b.spec.Prepare != nil {
		if err := b.prepare(ctx, c, file.storage); err != nil {
			return c, err
		}
	}
	// Proxmox cannot clone a qcow2 cloud-init drive onto LVM with volume chains. Snapshots pass it over.
	return c, c.configure(ctx, proxmox.Settings{"ide2": b.spec.Storage + ":cloudinit,format=raw"})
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

func (b *build) grow(ctx context.Context, c replica) error {
	if b.spec.DiskGiB == 0 {
		return nil
	}
	if err := c.reload(ctx); err != nil {
		return err
	}
	return c.machine.SizeBootDisk(ctx, b.spec.DiskGiB<<10)
}

// replicate copies a template to another host. It clones beside the source and migrates, since Proxmox clones
// across hosts only on shared storage.
func (b *build) replicate(ctx context.Context, source replica, host string) (replica, error) {
	storage, _ := b.listing.Storage(b.spec.Storage, source.Host)
	clone := proxmox.Clone{Name: b.spec.Name, Pool: b.spec.Pool, Storage: b.spec.Storage, Format: storage.CloneFormat(source.drive(bootSlot))}
	c, err := b.create(ctx, source.Host, source.VM, func(id int, description string) error {
		clone.ID, clone.Description = id, description
		if err := source.reload(ctx); err != nil {
			return err
		}
		return b.api.Clone(ctx, source.VM, clone)
	})
	if err == nil {
		err = c.machine.Migrate(ctx, host, "")
	}
	if err != nil {
		return c, fmt.Errorf("copying template %d to %s: %w", source.ID, host, err)
	}
	return c, nil
}

// create makes an unfinished copy under a free id. The source is zero unless the request is a clone.
func (b *build) create(ctx context.Context, host string, source proxmox.VM, send func(id int, description string) error) (replica, error) {
	ids, offset := DefaultIDs, rand.IntN(DefaultIDs.Size())
	if b.spec.IDRange != nil {
		ids, offset = *b.spec.IDRange, 0
	}
	reserved, reservation := &b.inventory.Reserved, new(inventory.Guest)
	reserved.Add(reservation)
	m, err := vm.Create(ctx, b.inventory, vm.Creation{
		Host: host, Source: source,
		NextID: func() (int, error) {
			if id := reserved.ReserveID(reservation, ids.IDs(offset), func(id int) bool { _, listed := b.listing.Guests[id]; return !listed }); id != 0 {
				return id, nil
			}
			return 0, problem.At("vm_id_range", "No id is free for the template "+b.spec.Name,
				"All from %d to %d are taken. Widen vm_id_range: while an image is renewed, each copy needs two ids.", ids.From, ids.To)
		},
		LoseID: func() { reserved.LoseID(reservation) },
		Send: func(id int) error {
			mk := mark.Template{ID: id, Name: b.spec.Name, Content: b.spec.Content, Owner: b.owner, Stage: mark.Unfinished, Pool: b.spec.Pool}
			err := send(id, mk.Description(""))
			if (err == nil || proxmox.IsOutcomeUnknown(err)) && !b.hasMade(id) {
				b.made = append(b.made, proxmox.VM{Host: host, ID: id})
			}
			return err
		},
		IsOurs: func(m *vm.Machine) bool { return replicaOf(m).mark.Owner == b.owner },
	})
	if err != nil {
		return replica{}, err
	}
	return replicaOf(m), nil
}
