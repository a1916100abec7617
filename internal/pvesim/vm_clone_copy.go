package pvesim

import (
	"cmp"
	"strings"

	"github.com/google/uuid"
)

func (cl *cloning) run() error {
	id := cl.number("newid")
	cl.log("creating a clone of VM %d with ID %d", cl.source.id, id)
	if cl.vms[id] != nil {
		return fail("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists", cl.host.Name, id)
	}
	v := cl.addVM(id, cl.host, config{"lock": "clone", "description": " qmclone temporary file"})
	cl.cloneFirewall(cl.source.id, id)
	if err := cl.fill(v); err != nil {
		if !cl.killed() {
			cl.made.discard(cl.host)
			delete(cl.vms, id)
			delete(cl.firewalls, id)
		}
		return fail("clone failed: %v", err)
	}
	v.host = cl.target
	cl.joinPool(id, cl.text("pool"))
	return nil
}

// fill publishes the new config after each disk; until the first, the VM is a locked stub.
func (cl *cloning) fill(v *vm) error {
	values := cl.newConfig()
	for _, key := range sortedKeys(cl.original) {
		if d := parseDrive(key, cl.original[key]); isDrive(key) && !d.isCD() {
			copied, err := cl.cloneDrive(v, d)
			if err != nil {
				return err
			}
			values[key], v.config = copied.String(), values
		}
	}
	if err := cl.work(); err != nil {
		return err
	}
	delete(values, "lock")
	v.config = values
	return nil
}

func (cl *cloning) newConfig() config {
	values := config{"lock": "clone"}
	for key, value := range cl.original {
		switch {
		case key == "template", key == "parent", key == "snaptime", key == "snapstate", key == "vmstate":
		case family(key) == "unused", isDrive(key) && !parseDrive(key, value).isCD():
		case family(key) == "net":
			values[key] = cl.respellNet(value, true)
		case key == "vmgenid" && value != "0":
			values[key] = uuid.NewString()
		default:
			values[key] = value
		}
	}
	smbios := smbiosFormat.Parse(values["smbios1"])
	smbios["uuid"] = uuid.NewString()
	values["smbios1"] = smbiosFormat.Print(smbios)
	values["name"] = cmp.Or(cl.text("name"), "Copy-of-VM-"+cmp.Or(values["name"], cl.text("vmid")))
	if description := strings.TrimRight(cl.text("description"), " \t\r\n"); description != "" {
		values["description"] = description
	}
	return values
}

func (cl *cloning) cloneDrive(v *vm, d drive) (drive, error) {
	from, img, err := cl.open(d.file())
	if err != nil && (from.storage == nil || !d.isCloudInit()) {
		return d, err
	}
	if cl.has("snapname") && !d.isCloudInit() {
		_, i, err := cl.openSnapshot(d.file(), cl.text("snapname"))
		if err != nil {
			return d, err
		}
		img = &image{size: img.snapshots[i].size, data: img.snapshots[i].data, backing: img.snapshots[i].backing}
	}
	to := cmp.Or(cl.storage, from.storage)
	var a allocation
	switch {
	case d.isCloudInit():
		a = cloudInitAllocation(v.id, to.format(cmp.Or(cl.text("format"), from.format)))
		// Proxmox gives the name its extension only on file storage.
		if to.chained() && a.format == "qcow2" {
			return d, fail("volume name '%s' does not match requested format 'qcow2' (did you mean '%[1]s.qcow2'?)", a.stem)
		}
	case cl.copies(d):
		cl.log("create full clone of drive %s (%s)", d.key, d.file())
		ref, err := cl.copyImage(copying{img, from.path(), from.format, to, cl.text("format"), v.id, cl.number("bwlimit")}, &cl.made)
		if err != nil {
			return d, err
		}
		return d.holding(ref, to.round(img.size)), nil
	default:
		cl.log("create linked clone of drive %s (%s)", d.key, d.file())
		if a = (allocation{owner: v.id, format: to.format("qcow2"), size: cmp.Or(img.linkSize, img.size), data: img.data, backing: img.backing}); to.namesBase {
			a.base = from.name
		}
	}
	ref, err := cl.allocate(to, a)
	if err != nil {
		return d, err
	}
	cl.made = append(cl.made, ref)
	return d.holding(ref, a.size), nil
}
