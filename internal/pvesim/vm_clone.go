package pvesim

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func cloneRoutes() []route {
	return []route{{"POST " + vmPath + "/clone", param.Set{
		"newid": param.VMID.Required(), "name": param.DNSName, "description": param.String, "pool": param.PoolID,
		"snapname": param.ConfigID, "storage": param.StorageID, "format": imageFormats, "full": param.Bool,
		"target": param.Node, "bwlimit": param.Int.Min(0),
	}, allOf(onVM("VM.Clone"), mayAllocate("newid")), cloneVM}}
}

// cloning is a clone request that has passed its checks.
type cloning struct {
	*call
	source   *vm
	original config // the source's, or that of its snapshot
	target   *host
	storage  *storage // nil keeps each disk's own
	full     bool
	made     fresh
}

// cloneVM claims the new id only inside its task, so two calls for one id can both get a UPID.
func cloneVM(c *call) (any, error) {
	early, err := c.checkClone()
	if err != nil {
		return nil, err
	}
	return c.vmTask("qmclone", func(j *job) error {
		return j.flock(vmLockFile(c.vmid()), early.source.run != nil, time.Second, func() error {
			return j.flock(vmLockFile(c.number("newid")), true, time.Second, func() error {
				cl, err := (&call{job: j, params: c.params}).checkClone()
				if err != nil {
					return err
				}
				return cl.run()
			})
		})
	})
}

func (c *call) checkClone() (*cloning, error) {
	source, err := c.probeVM(c.vmid())
	if err = firstError(err, c.checkPoolParam()); err != nil {
		return nil, err
	}
	cl := &cloning{call: c, source: source, original: source.config, target: c.host, full: c.numberOr("full", bit(!source.config.flag("template"))) == 1}
	if err := cl.findDestination(); err != nil {
		return nil, err
	}
	if err := source.checkLock(false); err != nil {
		return nil, err
	}
	if c.has("snapname") {
		if cl.original, err = source.snapshot(c.text("snapname")); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"storage", "format"} {
		if c.has(name) && !cl.full {
			return nil, fail("parameter '%s' not allowed for linked clones", name)
		}
	}
	return cl, cl.checkSource()
}

func (cl *cloning) findDestination() (err error) {
	if name := cl.text("target"); name != "" && name != "localhost" {
		if cl.target, err = cl.findHost(name); err != nil {
			return err
		}
	}
	if !cl.has("storage") {
		return nil
	}
	if cl.storage, err = cl.imageStorage(cl.text("storage"), cl.host); err != nil {
		return err
	}
	if err = cl.storage.checkEnabled(cl.target); err == nil && cl.target != cl.host && !cl.storage.shared() {
		return fail("can't clone to non-shared storage '%s'", cl.storage.id)
	}
	return err
}

func (cl *cloning) checkSource() error {
	var access, local, taken, feature error
	for _, d := range cl.original.drives() {
		if d.file() == "cdrom" {
			access = firstError(access, cl.require("/", "Sys.Console"))
		}
		if d.file() == "none" || d.file() == "cdrom" {
			continue
		}
		ref, err := cl.volumeRef(d.file())
		if err != nil {
			return err
		}
		if !ref.shared() && cl.target != cl.host {
			local = fail("can't clone VM to node '%s' (VM uses local storage)", cl.target.Name)
		}
		if !d.isDisk() {
			continue
		}
		access = firstError(access, cl.require("/storage/"+cmp.Or(cl.storage, ref.storage).id, "Datastore.AllocateSpace"))
		feature = firstError(feature, cl.checkFeature(d, ref))
	}
	access = firstError(access, cl.checkStateStorage(cl.original))
	for _, key := range cl.original.keys("hostpci") {
		if mapping := pciFormat.Parse(cl.original[key])["mapping"]; mapping != "" {
			access = firstError(access, cl.require("/mapping/pci/"+mapping, "Mapping.Use"))
		} else if cl.user != acl.Root {
			access = firstError(access, fail("only root can set '%s' config for non-mapped devices", key))
		}
	}
	if cl.release >= 9 {
		access = firstError(access, cl.checkCPUModel("", cl.original["cpu"]))
	}
	if id := cl.number("newid"); cl.localVM(id) != nil {
		taken = fail("unable to create VM %d: config file already exists", id)
	}
	return firstError(access, cl.checkBridges(cl.original), local, taken, feature)
}

func (cl *cloning) checkFeature(d drive, ref volumeRef) error {
	kind, feature, subject := "Linked", "clone", ""
	if cl.copies(d) {
		kind, feature = "Full", "copy"
	}
	if cl.has("snapname") {
		subject = " a snapshot of"
	} else if cl.full && cl.source.run != nil && d.key == "tpmstate0" {
		return fail("cannot clone TPM state while VM is running")
	}
	if !ref.hasFeature(feature, cl.has("snapname")) {
		return fail("%s clone feature is not supported for%s '%s' (%s)", kind, subject, d.file(), d.key)
	}
	return nil
}

func (cl *cloning) copies(d drive) bool { return cl.full || d.key == "tpmstate0" }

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
		if a = (allocation{owner: v.id, format: to.format("qcow2"), size: img.size, data: img.data, backing: img.backing}); to.namesBase {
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
