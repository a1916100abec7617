package pvesim

import (
	"cmp"
	"time"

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
