package power

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func (s *Service) statusRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+api.NodePath+"/qemu", param.Set{"full": param.Bool}, nil, s.listVMs),
		api.On("GET "+api.VMPath+"/status/current", nil, api.OnVM("VM.Audit"), s.VMs.Handler(s.currentStatus)),
	}
}

func (s *Service) listVMs(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, id := range conf.SortedKeys(s.VMs.ByID) {
		if v := s.VMs.Local(c.Job, id); v != nil && c.May(acl.VMPath(id), "VM.Audit") {
			o := vm.Status(c.Job.Cluster, v)
			if c.Flag("full") {
				v.AddLiveStatus(o)
			}
			list = append(list, o)
		}
	}
	return list, nil
}

func (s *Service) currentStatus(c *api.Call, v *vm.VM) (any, error) {
	o := vm.Status(c.Job.Cluster, v)
	v.AddLiveStatus(o)
	o["ha"] = s.HA.GuestStatus(v.SID())
	if vga := qemuconf.VGAFormat.Parse(v.Config["vga"]); len(vga) > 0 {
		o["clipboard"] = nil
		reply.SetText(o, "clipboard", vga["clipboard"])
		if strings.HasPrefix(vga["type"], "qxl") || strings.HasPrefix(vga["type"], "virtio") {
			o["spice"] = 1
		}
	}
	if v.Config.AgentEnabled() {
		o["agent"] = 1
	}
	if v.Process != nil {
		o["running-qemu"] = cluster.Releases[c.Release].QEMU
	}
	return o, nil
}
