package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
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
	c, err := b.create(ctx, host, proxmox.VM{}, b.spec.inputs(), func(id int, description string) error {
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
	// These come after the last boot. Proxmox gives a TPM its keys at the first start that finds its state blank,
	// and a clone copies the state, so every clone of a TPM that has run would have the same endorsement key.
	drives, err := b.firmwareDrives(ctx, c, b.spec.Firmware)
	if err != nil {
		return c, err
	}
	// Proxmox cannot clone a qcow2 cloud-init drive onto LVM with volume chains. Snapshots pass it over.
	drives[b.spec.Firmware.cloudInitSlot()] = b.spec.Storage + ":cloudinit,format=raw"
	return c, c.configure(ctx, drives)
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
	c, err := b.create(ctx, source.Host, source.VM, source.mark.BuiltFrom(), func(id int, description string) error {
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
func (b *build) create(ctx context.Context, host string, source proxmox.VM, builtFrom string, send func(id int, description string) error) (replica, error) {
	ids, offset, err := b.idRange(ctx)
	if err != nil {
		return replica{}, err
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
			if builtFrom != mk.Content {
				mk.Inputs = builtFrom
			}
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

// idRange returns the ids to choose from, and where among them to start.
func (b *build) idRange(ctx context.Context) (ids placement.IDRange, offset int, err error) {
	if b.spec.IDRange != nil {
		return *b.spec.IDRange, 0, nil
	}
	if ids, err = b.inventory.AutomaticIDs(ctx, DefaultIDs); err != nil {
		return ids, 0, err
	}
	return ids, rand.IntN(ids.Size()), nil
}

// stagedFile is the image on a storage.
type stagedFile struct {
	host, storage, volume string
	format                image.Format
}

// errUnknownFormat says that only the file's content can tell its format.
var errUnknownFormat = errors.New("it is neither qcow2 nor as long as a raw disk")

// stage puts the image where a host can read it.
func (b *build) stage(ctx context.Context, host string) (stagedFile, error) {
	storage, err := b.fileStorage(host)
	if err != nil {
		return stagedFile{}, err
	}
	key := stagingKey(storage)
	if file := b.staged[key]; file.format != "" {
		return file, nil
	}
	file := stagedFile{host: host, storage: storage.Name}
	b.staged[key] = file // Noted first, so that discardFiles cleans up after a failure too.
	tflog.Info(ctx, "Fetching the image", map[string]any{"host": host, "storage": storage.Name, "through_provider": b.spec.fetchedByProvider()})
	if !b.spec.fetchedByProvider() {
		file.format, err = b.download(ctx, file)
	}
	if b.spec.fetchedByProvider() || errors.Is(err, errUnknownFormat) {
		file.format, err = b.upload(ctx, file)
	}
	file.volume = storage.Name + ":" + b.spec.fileContent() + "/" + b.spec.filename(file.format)
	b.staged[key] = file
	return file, err
}

func (b *build) upload(ctx context.Context, to stagedFile) (_ image.Format, err error) {
	if b.file == nil {
		if b.file, err = b.spec.Image.Unpack(ctx); err != nil {
			return "", err
		}
	}
	f := b.file
	if err := b.api.Upload(ctx, to.host, to.storage, b.spec.fileContent(), b.spec.filename(f.Format), f.Size, f.SHA256, f.Open); err != nil {
		return "", fmt.Errorf("uploading the image to %s on %s: %w", to.storage, to.host, err)
	}
	return f.Format, nil
}

// download has the host fetch the image. Proxmox would import a qcow2 file named .raw as garbage,
// but checks one named .qcow2, so a file is raw only after it has failed as qcow2.
func (b *build) download(ctx context.Context, to stagedFile) (image.Format, error) {
	source := b.spec.Image
	format := image.Qcow2
	extension, _ := source.Named()
	if extension == ".iso" || extension == ".vmdk" {
		format = image.Format(extension[1:])
	}
	err := b.downloadAs(ctx, to, format)
	if proxmox.Says(err, "not in qcow2 format") && extension != ".qcow2" {
		if size, err := b.api.URLSize(ctx, to.host, source.URL.String()); err != nil || size == 0 || size%image.SectorSize != 0 {
			return "", errUnknownFormat
		}
		format = image.Raw
		err = b.downloadAs(ctx, to, format)
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return format, err
	}
	if got := checksumMismatch.FindStringSubmatch(err.Error()); got != nil {
		return "", source.Mismatch(got[1])
	}
	return "", problem.At("image.url", to.host+" could not download the image",
		"%s: %w\n\nCheck the URL. If the host cannot reach it, set image.download = %q.", source, err, ByProvider)
}

var checksumMismatch = regexp.MustCompile(`checksum mismatch: got '(\w+)'`)

func (b *build) downloadAs(ctx context.Context, to stagedFile, format image.Format) error {
	source := b.spec.Image
	request := proxmox.Download{
		URL: source.URL.String(), Content: b.spec.fileContent(), Filename: b.spec.filename(format),
		Algorithm: source.Checksum.Algorithm, Checksum: source.Checksum.Hex,
	}
	err := b.api.Download(ctx, to.host, to.storage, request)
	switch {
	// An earlier run left it. Proxmox gives a file its name only once it is whole.
	case proxmox.Says(err, "refusing to override existing file"):
		return nil
	// An earlier run left it, and was killed in the middle of an upload or had unpacked it.
	case proxmox.Says(err, "', aborting"):
		if err := b.api.DeleteVolume(ctx, to.host, to.storage, to.storage+":"+request.Content+"/"+request.Filename); err != nil {
			return err
		}
		return b.api.Download(ctx, to.host, to.storage, request)
	}
	return err
}

func stagingKey(storage proxmox.Storage) string {
	if storage.Shared {
		return ""
	}
	return storage.Host
}
