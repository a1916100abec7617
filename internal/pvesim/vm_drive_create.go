package pvesim

import (
	"cmp"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// provisioning turns drive parameters into volumes.
type provisioning struct {
	*job
	vm            *vm
	kibsPerSecond int
	made          fresh
}

// realise allocates, imports or looks up what a drive names, and returns the drive as it is stored.
func (p *provisioning) realise(d drive) (drive, error) {
	id, name, _ := strings.Cut(d.file(), ":")
	switch {
	case !d.managed():
		return d, nil
	case name != "cloudinit" && (d.isCD() || !newDisk.MatchString(d.file())):
		ref, img, err := p.open(d.file())
		if err != nil {
			return d, err
		}
		if d.isCloudInit() {
			return d, p.checkOnlyCloudInit(d)
		}
		if !ref.holds(ref.content) {
			return d, fail("storage '%s' does not support content-type '%s'", ref.id, ref.content)
		}
		d.values["size"] = param.FormatSize(img.size)
		return d, nil
	}
	st, err := p.enabledStorage(id, p.host)
	switch {
	case err != nil:
	case name == "cloudinit":
		d, err = p.newCloudInit(d, st)
	case d.values["import-from"] != "":
		d, err = p.importDisk(d, st)
	default:
		d, err = p.newDisk(d, st, param.ParseSize(name+"G"))
	}
	if err == nil {
		p.log("%s: successfully created disk '%s'", d.key, d)
	}
	return d, err
}

func (p *provisioning) checkOnlyCloudInit(d drive) error {
	for _, c := range []config{p.vm.config, p.vm.pending} {
		other, ok := c.cloudInitDrive()
		if _, leaving := p.vm.deletes[other.key]; ok && other.key != d.key && !leaving {
			return fail("%s - cloud-init drive is already attached at '%s'", d.key, other.key)
		}
	}
	return nil
}

func cloudInitAllocation(vmid int, format string) allocation {
	return allocation{owner: vmid, stem: fmt.Sprintf("vm-%d-cloudinit", vmid), format: format, size: cloudInitSize}
}

func (p *provisioning) newCloudInit(d drive, st *storage) (drive, error) {
	if err := p.checkOnlyCloudInit(d); err != nil {
		return d, err
	}
	ref, err := p.allocate(st, cloudInitAllocation(p.vm.id, st.format(cmp.Or(d.values["format"], "qcow2"))))
	if err != nil {
		return d, err
	}
	p.made = append(p.made, ref)
	d = d.holding(ref, 0)
	d.values["media"] = "cdrom"
	delete(d.values, "size")
	return d, nil
}

func (p *provisioning) newDisk(d drive, st *storage, size int64) (drive, error) {
	switch {
	case d.key == "tpmstate0":
		size = 4 * mib
	case d.key == "efidisk0" && d.values["efitype"] == "4m":
		size = 528 << 10
	case d.key == "efidisk0":
		size = 128 << 10
	}
	ref, err := p.allocate(st, allocation{owner: p.vm.id, format: cmp.Or(d.values["format"], st.format("")), size: size})
	if err != nil {
		return d, err
	}
	p.made = append(p.made, ref)
	// Only for an EFI disk does Proxmox ask what the storage made of the size.
	if d.key == "efidisk0" {
		return d.holding(ref, st.round(size)), nil
	}
	return d.holding(ref, (size+1023)/1024*1024), nil
}

func (p *provisioning) importDisk(d drive, st *storage) (drive, error) {
	source := d.values["import-from"]
	c := copying{from: source, to: st, format: d.values["format"], owner: p.vm.id, kibsPerSecond: p.kibsPerSecond}
	if strings.HasPrefix(source, "/") {
		if c.image = cmp.Or(readImage(p.host.file(source), "qcow2"), readImage(p.host.file(source), "raw")); c.image == nil {
			return d, fail("failed to stat '%s'", source)
		}
	} else {
		ref, img, err := p.open(source)
		switch {
		case err == nil:
		case ref.storage == nil || ref.checkEnabled(p.host) != nil:
			return d, err
		case ref.content == "import":
			return d, fail("failed to stat '%s'", ref.path())
		default:
			return d, fail("cannot import from '%s' - could not get size of %[1]s", source)
		}
		// Shared storage or not, the host must hold the owner's config, to lock it.
		if owner := p.vms[ref.owner]; ref.content == "images" && owner != nil && owner.host != p.host {
			return d, fail("cannot import from '%s' - owner VM %d not on local node", source, ref.owner)
		}
		if ref.content == "import" && img.data == nil {
			if img.backing, err = p.keepFile(p.host.file(ref.path()), ref.format); err != nil {
				return d, err
			}
		}
		c.image, c.from, c.fromFormat = img, ref.path(), ref.format
	}
	p.log("create full clone of drive (%s)", source)
	ref, err := p.copyImage(c, &p.made)
	if err != nil {
		return d, fail("cannot import from '%s' - %v", source, err)
	}
	return d.holding(ref, st.round(c.image.size)), nil
}
