package pvesim

import (
	"cmp"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

func diskRoutes() []route {
	anyDisk := param.Enum(sortedKeys(driveOptions.With(unusedOptions))...)
	return []route{
		{"PUT " + vmPath + "/resize", param.Set{
			"disk": param.Enum(sortedKeys(driveOptions)...).Required(), "size": param.Match(`\+?\d+(\.\d+)?[KMGT]?`).Required(),
			"digest": param.Digest, "skiplock": param.Bool,
		}, onVM("VM.Config.Disk"), resize},
		{"POST " + vmPath + "/move_disk", param.Set{
			"disk": anyDisk.Required(), "storage": param.StorageID, "format": imageFormats, "delete": param.Bool, "digest": param.Digest,
			"bwlimit": param.Int.Min(0), "target-vmid": param.VMID, "target-disk": anyDisk, "target-digest": param.Digest,
		}, onVM("VM.Config.Disk"), moveDisk},
	}
}

func (v *vm) drive(key string) (drive, error) {
	if v.config[key] == "" {
		return drive{}, fail("disk '%s' does not exist", key)
	}
	return parseDrive(key, v.config[key]), nil
}

// resize finds every fault inside its task, even a missing VM.
func resize(c *call) (any, error) {
	if err := c.rootOnly("skiplock"); err != nil {
		return nil, err
	}
	return c.vmTask("resize", func(j *job) error {
		return j.withVM(c.vmid(), func(v *vm) error {
			d, err := v.drive(c.text("disk"))
			if err = firstError(v.checkDigest(c.text("digest")), v.checkLock(c.flag("skiplock")), err); err != nil {
				return err
			}
			return j.grow(v, d, c.text("size"))
		})
	})
}

func (j *job) grow(v *vm, d drive, wanted string) error {
	if !d.isDisk() {
		return fail("you can't resize a cdrom")
	}
	ref, img, err := j.open(d.file())
	if err != nil {
		return err
	}
	size := param.ParseSize(wanted)
	if strings.HasPrefix(wanted, "+") {
		size += img.size
	}
	switch err := j.require("/storage/"+ref.id, "Datastore.AllocateSpace"); {
	case err != nil || size == img.size:
		return err
	case size < img.size:
		return fail("shrinking disks is not supported")
	case ref.isBase() && ref.files:
		option := ""
		if j.release >= 9 && ref.format == "qcow2" {
			option = " '--preallocation=metadata'"
		}
		return fail("command '/usr/bin/qemu-img resize%s -f %s %s %d' failed: exit code 1", option, ref.format, ref.path(), size)
	case ref.thick && size-img.size > ref.capacity-ref.storage.used(j.host):
		return fail("error resizing volume '%s': Insufficient free space", ref.path())
	}
	if err := j.work(); err != nil {
		return err
	}
	if ref.kind == "rbd" && ref.isBase() {
		img.linkSize = cmp.Or(img.linkSize, img.size)
	}
	img.size = ref.round(size)
	v.config[d.key] = d.holding(ref, size).String()
	return nil
}

func moveDisk(c *call) (any, error) {
	switch {
	case c.has("storage") == c.has("target-vmid"):
		problem := "both 'storage' and 'target-vmid' missing, either needs to be set"
		if c.has("storage") {
			problem = "either set 'storage' or 'target-vmid', but not both"
		}
		return nil, badParams(map[string]string{"storage": problem, "target-vmid": problem})
	case c.has("target-vmid"):
		return reassignDisk(c)
	}
	v, err := c.loadVM(c.vmid())
	if err = firstError(c.require("/storage/"+c.text("storage"), "Datastore.AllocateSpace"), err); err != nil {
		return nil, err
	}
	if _, _, err := c.checkMove(v); err != nil {
		return nil, err
	}
	return c.vmTask("qmmove", func(j *job) error {
		return j.withVM(c.vmid(), (&call{job: j, params: c.params}).moveToStorage)
	})
}

func (c *call) checkMove(v *vm) (drive, *storage, error) {
	d, err := v.drive(c.text("disk"))
	if err = firstError(v.checkLock(false), checkUnmodified(c.text("digest"), v.digest()), err); err != nil {
		return d, nil, err
	}
	switch ref, err := c.volumeRef(d.file()); {
	case d.isCD():
		return d, nil, fail("you can't move a cdrom")
	case err != nil:
		return d, nil, err
	case ref.id == c.text("storage") && cmp.Or(c.text("format"), ref.format) == ref.format:
		return d, nil, fail("you can't move to the same storage with same format")
	case c.flag("delete") && v.snapshotUses(d.file()):
		return d, nil, fail("you can't move a disk with snapshots and delete the source")
	}
	to, err := c.imageStorage(c.text("storage"), c.host)
	return d, to, err
}

func (c *call) moveToStorage(v *vm) error {
	d, to, err := c.checkMove(v)
	if err != nil {
		return err
	}
	from, img, err := c.open(d.file())
	if err != nil {
		return err
	}
	var made fresh
	var ref volumeRef
	if d.isCloudInit() {
		ref, err = c.allocate(to, cloudInitAllocation(v.id, to.format(cmp.Or(c.text("format"), from.format))))
	} else {
		ref, err = c.copyImage(copying{img, from.path(), from.format, to, c.text("format"), v.id, c.number("bwlimit")}, &made)
	}
	if err != nil {
		made.discard(c.host)
		return fail("storage migration failed: %v", err)
	}
	if moved := ref.find(c.host); moved != nil {
		moved.system = img.system
	}
	if v.config[d.key] = d.holding(ref, to.round(img.size)).String(); v.config.flag("template") {
		c.makeBase(v, parseDrive(d.key, v.config[d.key]))
	}
	if !c.flag("delete") {
		v.addUnused(d.file())
	} else if err := c.free(from); err != nil {
		c.log("%v", err)
	}
	return nil
}
