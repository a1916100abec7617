// Package lifecycle creates and destroys VMs, and makes templates.
package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/firewall"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// Service creates and destroys VMs, and turns them into templates.
type Service struct {
	Datacenter  *datacenter.Service
	Firewall    *firewall.State
	HA          *ha.State
	HAManager   *ha.Manager
	Power       *power.Service
	Privileges  *privileges.Service
	Replication *replication.Service
	Storages    *storage.Registry
	VMs         *vm.Registry
	Volumes     *volumes.Service
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.On("POST "+api.NodePath+"/qemu", qemuconf.Options.With(param.Set{
			"vmid": param.VMID.Required(), "pool": param.PoolID, "start": param.Bool, "storage": param.StorageID,
			"bwlimit": param.Int.Min(0), "import-working-storage": param.StorageID, "cdrom": qemuconf.Options["ide2"], "ha-managed": param.Bool.Since(9),
			"force": param.Bool.Needs("archive"), "unique": param.Bool.Needs("archive"),
		}), nil, s.createVM),
		api.On("POST "+api.VMPath+"/template", param.Set{"disk": param.Enum(conf.SortedKeys(qemuconf.DriveOptions)...)}, api.OnVM("VM.Allocate"), s.VMs.Handler(s.makeTemplate)),
		api.On("DELETE "+api.VMPath, param.Set{
			"purge": param.Bool, "destroy-unreferenced-disks": param.Bool, "skiplock": param.Bool,
		}, api.OnVM("VM.Allocate"), s.VMs.Handler(s.destroyVM)),
	}
}

func (s *Service) checkCreate(c *api.Call, values qemuconf.Config) error {
	id, pool := c.VMID(), c.Text("pool")
	err := c.CheckPoolParam()
	if c.Has("storage") {
		err = reply.FirstError(err, c.Require("/storage/"+c.Text("storage"), "Datastore.AllocateSpace"))
	}
	if c.Flag("ha-managed") {
		err = reply.FirstError(err, c.Require("/", "Sys.Console"))
	}
	if c.Flag("start") && c.Release >= 9 {
		err = reply.FirstError(err, c.Require(acl.VMPath(id), "VM.PowerMgmt"))
	}
	err = reply.FirstError(err, api.MayAllocate("vmid")(c), s.Privileges.CheckStorageAccess(c.Job, id, values),
		privileges.CheckOptionKeys(c.Job, id, pool, conf.SortedKeys(values)), s.Privileges.CheckBridges(c.Job, values), privileges.CheckCPUModel(c.Job, "", values["cpu"]))
	for _, key := range conf.SortedKeys(values) {
		err = reply.FirstError(err, privileges.CheckDevice(c.Job, id, pool, key, values[key]))
	}
	return err
}

// createVM claims the id before it answers, unlike a clone.
func (s *Service) createVM(c *api.Call) (any, error) {
	values, err := config.ReadOptions(c)
	if err == nil {
		err = s.checkCreate(c, values)
	}
	if err != nil {
		return nil, err
	}
	id := c.VMID()
	if other := s.VMs.ByID[id]; other != nil {
		kind := "VM"
		if other.Container {
			kind = "CT"
		}
		return nil, reply.Fail("unable to create VM %d - %s %[1]d already exists on node '%[3]s'", id, kind, other.Host.Name)
	}
	v := s.VMs.Add(id, c.Host, qemuconf.Config{"lock": "create"})
	return c.ForkVMTask("qmcreate", func(j *task.Job) error {
		p := &volumes.Creator{Service: s.Volumes, Job: j, VM: v, KiBPerSecond: c.Number("bwlimit")}
		if err := j.Flock(vm.LockFile(id), true, time.Second, func() error { return s.fill(p, values) }); err != nil {
			if !j.Killed() {
				p.Created.Discard(j.Host)
				delete(s.VMs.ByID, id)
			}
			return reply.Fail("unable to create VM %d - %v", id, err)
		}
		j.Access.JoinPool(id, c.Text("pool"))
		if c.Flag("ha-managed") {
			state := []string{"stopped", "started"}[reply.Bit(c.Flag("start"))]
			j.Log("Add as HA resource")
			if err := s.HAManager.AddResource(j, v.SID(), state); err != nil {
				j.Log("%v", err)
			}
		}
		if c.Flag("start") {
			j.Log("Execute autostart")
			s.Power.ForkStart(j, id, false)
		}
		return nil
	})
}

// fill gives a new VM its disks and its config.
func (s *Service) fill(p *volumes.Creator, values qemuconf.Config) error {
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	if tags := values["tags"]; tags != "" && p.Release >= 9 {
		if err := s.Datacenter.CheckTags(p.Job, p.VM.ID, "", tags); err != nil {
			return err
		}
		values["tags"] = s.Datacenter.NormalizeTags(tags)
	}
	for _, key := range slices.DeleteFunc(conf.SortedKeys(values), func(key string) bool { return !qemuconf.IsDrive(key) }) {
		d, err := p.Create(qemuconf.ParseDrive(key, values[key]))
		if err != nil {
			return err
		}
		values[key] = d.String()
	}
	if err := p.Work(); err != nil {
		return err
	}
	p.VM.Config = qemuconf.Config{
		"boot": qemuconf.PrintBootOrder(values.DefaultBootOrder()), "smbios1": "uuid=" + uuid.NewString(), "vmgenid": uuid.NewString(),
		"meta": fmt.Sprintf("creation-qemu=%s,ctime=%d", cluster.Releases[p.Release].QEMU, time.Now().Unix()),
	}
	maps.Copy(p.VM.Config, values)
	return nil
}
