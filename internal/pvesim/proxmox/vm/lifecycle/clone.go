package lifecycle

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// cloning is a clone request that has passed its checks.
type cloning struct {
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
func (s *Service) cloneVM(c *api.Call, early *cloning) (any, error) {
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

func (s *Service) checkClone(c *api.Call) (*cloning, error) {
	source, err := s.VMs.Probe(c.Job, c.VMID())
	if err = reply.FirstError(err, c.CheckPoolParam()); err != nil {
		return nil, err
	}
	cl := &cloning{Service: s, Call: c, source: source, original: source.Config, target: c.Host, full: c.NumberOr("full", reply.Bit(!source.Config.Flag("template"))) == 1}
	if err := reply.FirstError(cl.findDestination(), source.CheckLock(false)); err != nil {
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

func (cl *cloning) findDestination() (err error) {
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

func (cl *cloning) checkSource() error {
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
	access = reply.FirstError(access, config.CheckStateStorage(cl.Call.Job, cl.original))
	access = reply.FirstError(access, config.CheckMappingAccess(cl.Call.Job, cl.original))
	if cl.Release >= 9 {
		access = reply.FirstError(access, config.CheckCPUModel(cl.Call.Job, "", cl.original["cpu"]))
	}
	if id := cl.Number("newid"); cl.VMs.Local(cl.Call.Job, id) != nil {
		taken = reply.Fail("unable to create VM %d: config file already exists", id)
	}
	return reply.FirstError(access, cl.Config.CheckBridges(cl.Call.Job, cl.original), local, taken, feature)
}

func (cl *cloning) checkFeature(d qemuconf.Drive, ref storage.Volume) error {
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

func (cl *cloning) copies(d qemuconf.Drive) bool { return cl.full || d.Key == "tpmstate0" }

func (cl *cloning) run() error {
	id := cl.Number("newid")
	cl.Log("creating a clone of VM %d with ID %d", cl.source.ID, id)
	if cl.VMs.ByID[id] != nil {
		return reply.Fail("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists", cl.Host.Name, id)
	}
	v := cl.VMs.Add(id, cl.Host, qemuconf.Config{"lock": "clone", "description": " qmclone temporary file"})
	cl.Firewall.CopyVM(cl.source.ID, id)
	if err := cl.fill(v); err != nil {
		if !cl.Killed() {
			cl.made.Discard(cl.Host)
			delete(cl.VMs.ByID, id)
			cl.Firewall.RemoveVM(id)
		}
		return reply.Fail("clone failed: %v", err)
	}
	v.Host = cl.target
	cl.Access.JoinPool(id, cl.Text("pool"))
	return nil
}

// fill publishes the new config after each disk; until the first, the VM is a locked stub.
func (cl *cloning) fill(v *vm.VM) error {
	values := cl.newConfig()
	for _, key := range param.SortedKeys(cl.original) {
		if d := qemuconf.ParseDrive(key, cl.original[key]); qemuconf.IsDrive(key) && !d.IsCD() {
			copied, err := cl.cloneDrive(v, d)
			if err != nil {
				return err
			}
			values[key], v.Config = copied.String(), values
		}
	}
	if err := cl.Work(); err != nil {
		return err
	}
	delete(values, "lock")
	v.Config = values
	return nil
}

func (cl *cloning) newConfig() qemuconf.Config {
	values := qemuconf.Config{"lock": "clone"}
	for key, value := range cl.original {
		switch {
		case key == "template", key == "parent", key == "snaptime", key == "snapstate", key == "vmstate":
		case qemuconf.Family(key) == "unused", qemuconf.IsDrive(key) && !qemuconf.ParseDrive(key, value).IsCD():
		case qemuconf.Family(key) == "net":
			values[key] = vm.NormalizeNIC(cl.Call.Job.Cluster, value, true)
		case key == "vmgenid" && value != "0":
			values[key] = uuid.NewString()
		default:
			values[key] = value
		}
	}
	smbios := qemuconf.SMBIOSFormat.Parse(values["smbios1"])
	smbios["uuid"] = uuid.NewString()
	values["smbios1"] = qemuconf.SMBIOSFormat.Print(smbios)
	values["name"] = cmp.Or(cl.Text("name"), "Copy-of-VM-"+cmp.Or(values["name"], cl.Text("vmid")))
	if description := strings.TrimRight(cl.Text("description"), " \t\r\n"); description != "" {
		values["description"] = description
	}
	return values
}

func (cl *cloning) cloneDrive(v *vm.VM, d qemuconf.Drive) (qemuconf.Drive, error) {
	from, img, err := cl.Storages.Open(cl.Call.Job, d.File())
	if err != nil && (from.Storage == nil || !d.IsCloudInit()) {
		return d, err
	}
	if cl.Has("snapname") && !d.IsCloudInit() {
		_, i, err := cl.Storages.OpenSnapshot(cl.Call.Job, d.File(), cl.Text("snapname"))
		if err != nil {
			return d, err
		}
		img = &storage.Image{Size: img.Snapshots[i].Size, Data: img.Snapshots[i].Data, Backing: img.Snapshots[i].Backing}
	}
	to := cmp.Or(cl.storage, from.Storage)
	var a storage.Allocation
	switch {
	case d.IsCloudInit():
		a = vm.CloudInitAllocation(v.ID, to.Format(cmp.Or(cl.Text("format"), from.Format)))
		// Proxmox gives the name its extension only on file storage.
		if to.HasVolumeChain() && a.Format == "qcow2" {
			return d, reply.Fail("volume name '%s' does not match requested format 'qcow2' (did you mean '%[1]s.qcow2'?)", a.Name)
		}
	case cl.copies(d):
		cl.Log("create full clone of drive %s (%s)", d.Key, d.File())
		ref, err := storage.CopyImage(cl.Call.Job, storage.CopyRequest{
			Image: img, From: from.Path(), FromFormat: from.Format,
			To: to, Format: d.CopyFormat(cl.Release, cl.Text("format")), Owner: v.ID, KiBPerSecond: cl.Number("bwlimit"),
		}, &cl.made)
		if err != nil {
			return d, err
		}
		return d.WithVolume(ref.VolID(), to.Round(img.Size)), nil
	default:
		cl.Log("create linked clone of drive %s (%s)", d.Key, d.File())
		if a = (storage.Allocation{Owner: v.ID, Format: to.Format("qcow2"), Size: cmp.Or(img.LinkSize, img.Size), Data: img.Data, Backing: img.Backing}); to.BaseInCloneName {
			a.Base = from.Name
		}
	}
	ref, err := storage.Allocate(cl.Call.Job, to, a)
	if err != nil {
		return d, err
	}
	cl.made = append(cl.made, ref)
	return d.WithVolume(ref.VolID(), a.Size), nil
}
