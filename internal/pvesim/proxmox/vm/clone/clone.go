// Package clone clones VMs and templates.
package clone

import (
	"cmp"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/firewall"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// Service makes full and linked clones.
type Service struct {
	Firewall   *firewall.State
	Privileges *privileges.Service
	Storages   *storage.Registry
	VMs        *vm.Registry
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	return []api.Route{api.On("POST "+api.VMPath+"/clone", param.Set{
		"newid": param.VMID.Required(), "name": param.DNSName, "description": param.String, "pool": param.PoolID,
		"snapname": param.ConfigID, "storage": param.StorageID, "format": qemuconf.ImageFormats, "full": param.Bool,
		"target": param.Node, "bwlimit": param.Int.Min(0),
	}, api.AllOf(api.OnVM("VM.Clone"), api.MayAllocate("newid")), s.cloneVM)}
}

// operation is a clone request that has passed its checks.
type operation struct {
	*Service
	*api.Call
	source   *vm.VM
	original qemuconf.Config // the source's, or that of its snapshot
	target   *cluster.Host
	storage  *storage.Storage // nil keeps each disk's own
	full     bool
	made     storage.NewVolumes
}

// cloneVM claims the new id only inside its task, so two calls for one id can both get a UPID.
func (s *Service) cloneVM(c *api.Call) (any, error) {
	early, err := s.checkClone(c)
	if err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmclone", func(j *task.Job) error {
		return j.Flock(vm.LockFile(c.VMID()), early.source.Process != nil, time.Second, func() error {
			return j.Flock(vm.LockFile(c.Number("newid")), true, time.Second, func() error {
				cl, err := s.checkClone(c.InTask(j))
				if err != nil {
					return err
				}
				return cl.run()
			})
		})
	})
}

func (s *Service) checkClone(c *api.Call) (*operation, error) {
	source, err := s.VMs.Probe(c.Job, c.VMID())
	if err = reply.FirstError(err, c.CheckPoolParam()); err != nil {
		return nil, err
	}
	cl := &operation{Service: s, Call: c, source: source, original: source.Config, target: c.Host, full: c.NumberOr("full", reply.Bit(!source.Config.Flag("template"))) == 1}
	if err := cl.findDestination(); err != nil {
		return nil, err
	}
	if err := source.CheckLock(false); err != nil {
		return nil, err
	}
	if c.Has("snapname") {
		if cl.original, err = source.Snapshot(c.Text("snapname")); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"storage", "format"} {
		if c.Has(name) && !cl.full {
			return nil, reply.Fail("parameter '%s' not allowed for linked clones", name)
		}
	}
	return cl, cl.checkSource()
}

func (cl *operation) findDestination() (err error) {
	if name := cl.Text("target"); name != "" && name != "localhost" {
		if cl.target, err = cl.FindHost(name); err != nil {
			return err
		}
	}
	if !cl.Has("storage") {
		return nil
	}
	if cl.storage, err = cl.Storages.FindForImages(cl.Text("storage"), cl.Host); err != nil {
		return err
	}
	if err = cl.storage.CheckEnabled(cl.target); err == nil && cl.target != cl.Host && !cl.storage.Shared() {
		return reply.Fail("can't clone to non-shared storage '%s'", cl.storage.ID)
	}
	return err
}

func (cl *operation) checkSource() error {
	var access, local, taken, feature error
	for _, d := range cl.original.Drives() {
		if d.File() == "cdrom" {
			access = reply.FirstError(access, cl.Require("/", "Sys.Console"))
		}
		if d.File() == "none" || d.File() == "cdrom" {
			continue
		}
		ref, err := cl.Storages.ParseVolume(d.File())
		if err != nil {
			return err
		}
		if !ref.Shared() && cl.target != cl.Host {
			local = reply.Fail("can't clone VM to node '%s' (VM uses local storage)", cl.target.Name)
		}
		if !d.IsDisk() {
			continue
		}
		access = reply.FirstError(access, cl.Require("/storage/"+cmp.Or(cl.storage, ref.Storage).ID, "Datastore.AllocateSpace"))
		feature = reply.FirstError(feature, cl.checkFeature(d, ref))
	}
	access = reply.FirstError(access, privileges.CheckStateStorage(cl.Call.Job, cl.original))
	for _, key := range cl.original.Keys("hostpci") {
		if mapping := cl.original.PCIMapping(key); mapping != "" {
			access = reply.FirstError(access, cl.Require("/mapping/pci/"+mapping, "Mapping.Use"))
		} else if cl.User != acl.Root {
			access = reply.FirstError(access, reply.Fail("only root can set '%s' config for non-mapped devices", key))
		}
	}
	if cl.Release >= 9 {
		access = reply.FirstError(access, privileges.CheckCPUModel(cl.Call.Job, "", cl.original["cpu"]))
	}
	if id := cl.Number("newid"); cl.VMs.Local(cl.Call.Job, id) != nil {
		taken = reply.Fail("unable to create VM %d: config file already exists", id)
	}
	return reply.FirstError(access, cl.Privileges.CheckBridges(cl.Call.Job, cl.original), local, taken, feature)
}

func (cl *operation) checkFeature(d qemuconf.Drive, ref storage.Volume) error {
	kind, feature, subject := "Linked", "clone", ""
	if cl.copies(d) {
		kind, feature = "Full", "copy"
	}
	if cl.Has("snapname") {
		subject = " a snapshot of"
	} else if cl.full && cl.source.Process != nil && d.Key == "tpmstate0" {
		return reply.Fail("cannot clone TPM state while VM is running")
	}
	if !ref.HasFeature(feature, cl.Has("snapname")) {
		return reply.Fail("%s clone feature is not supported for%s '%s' (%s)", kind, subject, d.File(), d.Key)
	}
	return nil
}

func (cl *operation) copies(d qemuconf.Drive) bool { return cl.full || d.Key == "tpmstate0" }
