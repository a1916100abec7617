// Package snapshot serves the snapshots of VMs.
package snapshot

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/agent"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// Service takes, deletes and rolls back to snapshots.
type Service struct {
	Agent    *agent.Service
	Boot     *boot.Service
	Power    *power.Service
	Storages *storage.Registry
	VMs      *vm.Registry
	Volumes  *volumes.Service
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	const list, one = api.VMPath + "/snapshot", api.VMPath + "/snapshot/{snapname}"
	manage := api.OnVM("VM.Snapshot")
	return []api.Route{
		api.On("GET "+list, nil, api.OnVM("VM.Audit"), s.VMs.Handler(listSnapshots)),
		api.On("POST "+list, param.Set{"snapname": qemuconf.SnapshotName.Required(), "vmstate": param.Bool, "description": param.String}, manage, s.createSnapshot),
		api.On("DELETE "+one, param.Set{"force": param.Bool}, manage, s.deleteSnapshot),
		api.On("GET "+one+"/config", nil, api.OnVM("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), s.VMs.Handler(func(c *api.Call, v *vm.VM) (any, error) {
			return v.ShowSnapshot(c.Text("snapname"))
		})),
		api.On("PUT "+one+"/config", param.Set{"description": param.String}, manage, s.describeSnapshot),
		api.On("POST "+one+"/rollback", param.Set{"start": param.Bool}, api.OnVM("VM.Snapshot", "VM.Snapshot.Rollback"), s.rollBack),
		api.On("GET "+api.VMPath+"/feature", param.Set{
			"feature": param.Enum("snapshot", "clone", "copy").Required(), "snapname": qemuconf.SnapshotName,
		}, api.OnVM("VM.Audit"), s.VMs.Handler(s.readFeature)),
	}
}

func listSnapshots(_ *api.Call, v *vm.VM) (any, error) {
	list := []reply.Object{}
	for _, name := range conf.SortedKeys(v.Snapshots) {
		snap := v.Snapshots[name]
		o := reply.Object{"name": name, "snaptime": conf.Atoi(snap["snaptime"]), "vmstate": reply.Bit(snap["vmstate"] != ""), "description": snap["description"]}
		reply.SetText(o, "parent", snap["parent"])
		reply.SetText(o, "snapstate", snap["snapstate"])
		list = append(list, o)
	}
	current := reply.Object{"name": "current", "digest": v.Digest(), "running": reply.Bit(v.Process != nil), "description": "You are here!"}
	reply.SetText(current, "parent", v.Config["parent"])
	return append(list, current), nil
}

func (s *Service) describeSnapshot(c *api.Call) (any, error) {
	if !c.Has("description") {
		return nil, nil
	}
	return nil, s.VMs.WithLock(c.Job, c.VMID(), func(v *vm.VM) error {
		snap, err := v.Snapshot(c.Text("snapname"))
		if err = reply.FirstError(v.CheckLock(false), err); err == nil {
			snap.SetDescription(c.Text("description"))
		}
		return err
	})
}

func (s *Service) readFeature(c *api.Call, v *vm.VM) (any, error) {
	values := v.Config
	if c.Has("snapname") {
		var err error
		if values, err = v.Snapshot(c.Text("snapname")); err != nil {
			return nil, err
		}
	}
	hosts := []string{}
	for _, h := range c.Hosts {
		if !slices.ContainsFunc(values.Drives(), func(d qemuconf.Drive) bool {
			ref, err := s.Storages.ParseVolume(d.File())
			return err == nil && (ref.CheckEnabled(h) != nil || (!ref.Shared() && h != v.Host))
		}) {
			hosts = append(hosts, h.Name)
		}
	}
	return reply.Object{"hasFeature": reply.Bit(s.hasFeature(values, c.Text("feature"), c.Has("snapname"))), "nodes": hosts}, nil
}

func (s *Service) hasFeature(values qemuconf.Config, feature string, ofSnapshot bool) bool {
	return !slices.ContainsFunc(values.Disks(), func(d qemuconf.Drive) bool {
		ref, err := s.Storages.ParseVolume(d.File())
		if err != nil {
			return feature != "copy" // a device of the host
		}
		return !ref.HasFeature(feature, ofSnapshot)
	})
}
