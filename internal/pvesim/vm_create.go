package pvesim

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/param"
)

func createRoutes() []route {
	return []route{
		{"POST " + nodePath + "/qemu", vmOptions.With(param.Set{
			"vmid": param.VMID.Required(), "pool": param.PoolID, "start": param.Bool, "storage": param.StorageID,
			"bwlimit": param.Int.Min(0), "import-working-storage": param.StorageID, "cdrom": vmOptions["ide2"], "ha-managed": param.Bool.Since(9),
			"force": param.Bool.Needs("archive"), "unique": param.Bool.Needs("archive"),
		}), nil, createVM},
		{"POST " + vmPath + "/template", param.Set{"disk": param.Enum(sortedKeys(driveOptions)...)}, onVM("VM.Allocate"), vmHandler(makeTemplate)},
	}
}

func (c *call) checkCreate(values config) error {
	id, pool := c.vmid(), c.text("pool")
	err := c.checkPoolParam()
	if c.has("storage") {
		err = firstError(err, c.require("/storage/"+c.text("storage"), "Datastore.AllocateSpace"))
	}
	if c.flag("ha-managed") {
		err = firstError(err, c.require("/", "Sys.Console"))
	}
	if c.flag("start") && c.release >= 9 {
		err = firstError(err, c.require(vmACLPath(id), "VM.PowerMgmt"))
	}
	err = firstError(err, mayAllocate("vmid")(c), c.checkStorageAccess(id, values),
		c.checkOptionKeys(id, pool, sortedKeys(values)), c.checkBridges(values), c.checkCPUModel("", values["cpu"]))
	for _, key := range sortedKeys(values) {
		err = firstError(err, c.checkDevice(id, pool, key, values[key]))
	}
	return err
}

// createVM claims the id before it answers, unlike a clone.
func createVM(c *call) (any, error) {
	values, err := c.readOptions()
	if err == nil {
		err = c.checkCreate(values)
	}
	if err != nil {
		return nil, err
	}
	id := c.vmid()
	if other := c.vms[id]; other != nil {
		kind := "VM"
		if other.container {
			kind = "CT"
		}
		return nil, fail("unable to create VM %d - %s %[1]d already exists on node '%[3]s'", id, kind, other.host.Name)
	}
	v := c.addVM(id, c.host, config{"lock": "create"})
	return c.vmTask("qmcreate", func(j *job) error {
		p := &provisioning{job: j, vm: v, kibsPerSecond: c.number("bwlimit")}
		if err := j.flock(vmLockFile(id), true, time.Second, func() error { return p.fill(values) }); err != nil {
			if !j.killed() {
				p.made.discard(j.host)
				delete(j.vms, id)
			}
			return fail("unable to create VM %d - %v", id, err)
		}
		j.joinPool(id, c.text("pool"))
		if c.flag("ha-managed") {
			state := []string{"stopped", "started"}[bit(c.flag("start"))]
			j.log("Add as HA resource")
			if _, err := createHAResource(&call{job: j, params: url.Values{"state": {state}}}, v.sid()); err != nil {
				j.log("%v", err)
			}
		}
		if c.flag("start") {
			j.log("Execute autostart")
			j.forkStart(id, false)
		}
		return nil
	})
}

// fill gives a new VM its disks and its config.
func (p *provisioning) fill(values config) error {
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	if tags := values["tags"]; tags != "" && p.release >= 9 {
		if err := p.checkTags(p.vm.id, "", tags); err != nil {
			return err
		}
		values["tags"] = p.respellTags(tags)
	}
	for _, key := range slices.DeleteFunc(sortedKeys(values), func(key string) bool { return !isDrive(key) }) {
		d, err := p.realise(parseDrive(key, values[key]))
		if err != nil {
			return err
		}
		values[key] = d.String()
	}
	if err := p.work(); err != nil {
		return err
	}
	p.vm.config = config{
		"boot": printBootOrder(values.defaultBootOrder()), "smbios1": "uuid=" + uuid.NewString(), "vmgenid": uuid.NewString(),
		"meta": fmt.Sprintf("creation-qemu=%s,ctime=%d", releases[p.release].qemu, time.Now().Unix()),
	}
	maps.Copy(p.vm.config, values)
	return nil
}

// defaultBootOrder is the first disk, the first CD drive and the first NIC.
func (c config) defaultBootOrder() (order []string) {
	if disks := c.bootDisks(); len(disks) > 0 {
		order = append(order, disks[0].key)
	}
	if cds := slices.DeleteFunc(c.drives(), drive.isDisk); len(cds) > 0 {
		order = append(order, cds[0].key)
	}
	if nics := c.keys("net"); len(nics) > 0 {
		order = append(order, nics[0])
	}
	return order
}
