// Package config serves a VM's config: reads, updates, pending changes and hotplug.
package config

import (
	"fmt"
	"maps"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/cloudinit"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// Service reads and changes the configs of VMs.
type Service struct {
	CloudInit   *cloudinit.Service
	Datacenter  *datacenter.Service
	Privileges  *privileges.Service
	Replication *replication.Service
	Storages    *storage.Registry
	VMs         *vm.Registry
	Volumes     *volumes.Service
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	anyConfig := api.OnVM("VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network",
		"VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	changes := qemuconf.Options.With(param.Set{
		"delete": param.ConfigID.List(), "revert": param.ConfigID.List(), "force": param.Bool.Needs("delete"),
		"digest": param.Digest, "skiplock": param.Bool, "cdrom": qemuconf.Options["ide2"],
	})
	return []api.Route{
		api.On("GET "+api.VMPath+"/config", param.Set{"current": param.Bool, "snapshot": qemuconf.SnapshotName}, api.OnVM("VM.Audit"), s.VMs.Handler(readConfig)),
		api.On("GET "+api.VMPath+"/pending", nil, api.OnVM("VM.Audit"), s.VMs.Handler(readPending)),
		api.On("PUT "+api.VMPath+"/config", changes, anyConfig, s.updateNow),
		api.On("POST "+api.VMPath+"/config", changes.With(param.Set{
			"background_delay": param.Int.Min(1).Max(30), "import-working-storage": param.StorageID,
		}), anyConfig, s.updateInTask),
		api.On("PUT "+api.VMPath+"/unlink", param.Set{"idlist": param.ConfigID.List().Required(), "force": param.Bool}, api.OnVM("VM.Config.Disk"), s.unlink),
	}
}

// readConfig shows pending changes as if they were applied, unless asked for the current ones.
func readConfig(c *api.Call, v *vm.VM) (any, error) {
	if c.Has("snapshot") && c.Flag("current") {
		const problem = "cannot use 'snapshot' parameter with 'current'"
		return nil, reply.BadParams(map[string]string{"snapshot": problem, "current": problem})
	}
	if c.Has("snapshot") {
		o, err := v.ShowSnapshot(c.Text("snapshot"))
		o["digest"] = v.Digest()
		return o, err
	}
	values := maps.Clone(v.Config)
	if !c.Flag("current") {
		maps.Copy(values, v.Pending)
		for key := range v.PendingDeletes {
			delete(values, key)
		}
	}
	o := reply.Object{"digest": v.Digest()}
	for key, value := range values {
		o[key] = qemuconf.DisplayValue(key, value)
	}
	return o, nil
}

func readPending(_ *api.Call, v *vm.VM) (any, error) {
	list := []reply.Object{{"key": "digest", "value": v.Digest()}}
	for _, key := range conf.SortedSet(append(conf.SortedKeys(v.Config), conf.SortedKeys(v.Pending)...)) {
		o := reply.Object{"key": key}
		for field, values := range map[string]qemuconf.Config{"value": v.Config, "pending": v.Pending} {
			if value, ok := values[key]; ok {
				o[field] = qemuconf.DisplayValue(key, value)
			}
		}
		if force, ok := v.PendingDeletes[key]; ok {
			o["delete"] = 1 + reply.Bit(force)
		}
		list = append(list, o)
	}
	return list, nil
}

func (s *Service) updateNow(c *api.Call) (any, error) {
	u, err := s.readUpdate(c)
	if err != nil {
		return nil, err
	}
	return nil, u.run(c.Job)
}

func (s *Service) updateInTask(c *api.Call) (any, error) {
	u, err := s.readUpdate(c)
	if err != nil {
		return nil, err
	}
	return c.AwaitTask(c.Fork("qmconfig", c.Text("vmid"), u.run), c.Number("background_delay"), fmt.Sprintf("failed to update VM %d: ", u.VMID))
}

func (s *Service) unlink(c *api.Call) (any, error) {
	c.Params["delete"] = c.Params["idlist"]
	return s.updateNow(c)
}
