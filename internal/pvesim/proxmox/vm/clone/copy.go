package clone

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

func (cl *operation) run() error {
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
func (cl *operation) fill(v *vm.VM) error {
	values := cl.newConfig()
	for _, key := range conf.SortedKeys(cl.original) {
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

func (cl *operation) newConfig() qemuconf.Config {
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

func (cl *operation) cloneDrive(v *vm.VM, d qemuconf.Drive) (qemuconf.Drive, error) {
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
		a = volumes.CloudInitAllocation(v.ID, to.Format(cmp.Or(cl.Text("format"), from.Format)))
		// Proxmox gives the name its extension only on file storage.
		if to.HasVolumeChain() && a.Format == "qcow2" {
			return d, reply.Fail("volume name '%s' does not match requested format 'qcow2' (did you mean '%[1]s.qcow2'?)", a.Name)
		}
	case cl.copies(d):
		cl.Log("create full clone of drive %s (%s)", d.Key, d.File())
		ref, err := storage.CopyImage(cl.Call.Job, storage.CopyRequest{
			Image: img, From: from.Path(), FromFormat: from.Format,
			To: to, Format: cl.Text("format"), Owner: v.ID, KiBPerSecond: cl.Number("bwlimit"),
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
