// Package resources serves /cluster/resources, which lags behind the guests as it does on Proxmox, and the pools
// that group those resources.
package resources

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/node"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

type Service struct {
	Cluster  *cluster.Cluster
	HA       *ha.State
	Nodes    *node.Service
	SDN      *sdn.State
	Storages *storage.Registry
	VMs      *vm.Registry

	samples map[int]sample // by VMID
}

func (s *Service) Routes() []api.Route {
	return append(s.poolRoutes(), api.On("GET /cluster/resources", param.Set{"type": param.Enum("vm", "storage", "node", "sdn")}, nil, s.listResources))
}

// sample is what a host last published about a guest. It outlives the guest, so a reused id shows
// its predecessor for a moment, and a dead host's guests keep their status for minutes.
type sample struct {
	taken  time.Time
	fields reply.Object
}

func (s *Service) publish() {
	for id, v := range s.VMs.ByID {
		if v.Host.Down {
			continue
		}
		status := vm.Status(s.Cluster, v)
		fields := reply.Object{"maxcpu": status["cpus"], "template": reply.Bit(v.Config.Flag("template")), "diskread": 0, "diskwrite": 0}
		for _, key := range []string{"name", "status", "uptime", "cpu", "mem", "memhost", "maxmem", "disk", "maxdisk", "netin", "netout"} {
			if value, ok := status[key]; ok {
				fields[key] = value
			}
		}
		s.samples[id] = sample{time.Now(), fields}
	}
}

func (s *Service) PublishIfLive() {
	if s.Cluster.Options.World.StatsInterval == 0 {
		s.publish()
	}
}

func (s *Service) StartPublishing() {
	s.samples = map[int]sample{}
	s.keepPublishing()
}

func (s *Service) keepPublishing() {
	s.publish()
	if interval := s.Cluster.Options.World.StatsInterval; interval > 0 {
		s.Cluster.RunLater(interval, s.keepPublishing)
	}
}

func (s *Service) vmResource(v *vm.VM) reply.Object {
	kind := "qemu"
	if v.Container {
		kind = "lxc"
	}
	o := reply.Object{"id": fmt.Sprintf("%s/%d", kind, v.ID), "type": kind, "vmid": v.ID, "node": v.Host.Name, "status": "unknown"}
	if s.Cluster.HasMetrics(v.Host) && time.Since(s.samples[v.ID].taken) < max(cluster.MetricsLifetime, 2*s.Cluster.Options.World.StatsInterval) {
		maps.Copy(o, s.samples[v.ID].fields)
	}
	return o
}

func (s *Service) storageResource(st *storage.Storage, h *cluster.Host) reply.Object {
	o := reply.Object{
		"id": fmt.Sprintf("storage/%s/%s", h.Name, st.ID), "type": "storage", "storage": st.ID, "node": h.Name,
		"plugintype": st.Kind, "content": st.Settings["content"], "shared": reply.Bit(st.Shared()), "status": "unknown",
	}
	if s.Cluster.HasMetrics(h) {
		o["status"], o["maxdisk"], o["disk"] = "available", st.Capacity, st.Used(h)
	}
	return o
}

func (s *Service) listResources(c *api.Call) (any, error) {
	s.PublishIfLive()
	all := []reply.Object{}
	for _, kind := range []struct {
		name string
		list func(*api.Call) []reply.Object
	}{
		{"pool", s.poolResources}, {"vm", s.vmResources}, {"node", s.hostResources}, {"storage", s.storageResources}, {"sdn", s.SDN.ZoneResources},
	} {
		if !c.Has("type") || c.Text("type") == kind.name {
			all = append(all, kind.list(c)...)
		}
	}
	return all, nil
}

func (s *Service) poolResources(c *api.Call) (list []reply.Object) {
	for _, id := range param.SortedKeys(c.Access.Pools) {
		if c.May("/pool/"+id, "Pool.Audit") {
			list = append(list, s.poolResource(id))
		}
	}
	return list
}

// poolResource has the totals of the pool's running guests, if there are any.
func (s *Service) poolResource(id string) reply.Object {
	o := reply.Object{"id": "/pool/" + id, "type": "pool", "pool": id}
	var uptime, cpus int
	var used, size int64
	for vmid := range s.Cluster.Access.Pools[id].VMs {
		if v := s.VMs.ByID[vmid]; v != nil && v.Process != nil {
			uptime, cpus = max(uptime, int(time.Since(v.Process.Started).Seconds())), cpus+v.Config.Cores()
			used, size = used+v.UsedMemory(), size+int64(v.Config.MemoryMiB())*param.MiB
			maps.Copy(o, reply.Object{"uptime": uptime, "cpu": 0, "maxcpu": cpus, "mem": used, "maxmem": size})
		}
	}
	return o
}

func (s *Service) vmResources(c *api.Call) (list []reply.Object) {
	for _, id := range param.SortedKeys(s.VMs.ByID) {
		if !c.May(acl.VMPath(id), "VM.Audit") {
			continue
		}
		v := s.VMs.ByID[id]
		o := s.vmResource(v)
		reply.SetText(o, "tags", strings.TrimSpace(v.Config["tags"]))
		reply.SetText(o, "lock", v.Config["lock"])
		s.HA.AddState(o, v.SID())
		if pool := c.Access.PoolOf(id); pool != "" && c.May("/pool/"+pool, "Pool.Audit") {
			o["pool"] = pool
		}
		list = append(list, o)
	}
	return list
}

func (s *Service) hostResources(c *api.Call) (list []reply.Object) {
	for _, h := range c.Hosts {
		o := s.Nodes.HostResource(c, h)
		o["cgroup-mode"] = 2
		reply.SetText(o, "hastate", s.HA.NodeState(h.Name))
		list = append(list, o)
	}
	return list
}

func (s *Service) storageResources(c *api.Call) (list []reply.Object) {
	for _, id := range param.SortedKeys(s.Storages.ByID) {
		for _, h := range c.Hosts {
			if st := s.Storages.ByID[id]; st.CheckEnabled(h) == nil && c.May("/storage/"+id, "Datastore.Audit") {
				list = append(list, s.storageResource(st, h))
			}
		}
	}
	return list
}
