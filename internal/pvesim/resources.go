package pvesim

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

func resourceRoutes() []route {
	return []route{{"GET /cluster/resources", param.Set{"type": param.Enum("vm", "storage", "node", "sdn")}, nil, listResources}}
}

// sample is what a host last published about a guest. It outlives the guest, so a reused id shows
// its predecessor for a moment, and a dead host's guests keep their status for minutes.
type sample struct {
	taken  time.Time
	fields object
}

const sampleLifetime = 5 * time.Minute

func (s *Server) publish() {
	for id, v := range s.vms {
		if v.host.Down {
			continue
		}
		status := s.vmStatus(v)
		fields := object{"maxcpu": status["cpus"], "template": bit(v.config.flag("template")), "diskread": 0, "diskwrite": 0}
		for _, key := range []string{"name", "status", "uptime", "cpu", "mem", "memhost", "maxmem", "disk", "maxdisk", "netin", "netout"} {
			if value, ok := status[key]; ok {
				fields[key] = value
			}
		}
		s.samples[id] = sample{time.Now(), fields}
	}
}

func (s *Server) publishIfLive() {
	if s.options.World.StatsInterval == 0 {
		s.publish()
	}
}

func (s *Server) startPublishing() {
	s.publish()
	if interval := s.options.World.StatsInterval; interval > 0 {
		s.later(interval, s.startPublishing)
	}
}

func (s *Server) vmResource(v *vm) object {
	kind := "qemu"
	if v.container {
		kind = "lxc"
	}
	o := object{"id": fmt.Sprintf("%s/%d", kind, v.id), "type": kind, "vmid": v.id, "node": v.host.Name, "status": "unknown"}
	if s.reporting(v.host) && time.Since(s.samples[v.id].taken) < max(sampleLifetime, 2*s.options.World.StatsInterval) {
		maps.Copy(o, s.samples[v.id].fields)
	}
	return o
}

// reporting is true of a host that is up, or whose last figures have not yet expired.
func (s *Server) reporting(h *host) bool {
	return !h.Down || !s.lapsed(h.failed, sampleLifetime)
}

func (s *Server) storageResource(st *storage, h *host) object {
	o := object{
		"id": fmt.Sprintf("storage/%s/%s", h.Name, st.id), "type": "storage", "storage": st.id, "node": h.Name,
		"plugintype": st.kind, "content": st.settings["content"], "shared": bit(st.shared()), "status": "unknown",
	}
	if s.reporting(h) {
		o["status"], o["maxdisk"], o["disk"] = "available", st.capacity, st.used(h)
	}
	return o
}

func listResources(c *call) (any, error) {
	c.publishIfLive()
	all := []object{}
	for _, kind := range []struct {
		name string
		list func() []object
	}{
		{"pool", c.poolResources}, {"vm", c.vmResources}, {"node", c.hostResources}, {"storage", c.storageResources}, {"sdn", c.zoneResources},
	} {
		if !c.has("type") || c.text("type") == kind.name {
			all = append(all, kind.list()...)
		}
	}
	return all, nil
}

func (c *call) poolResources() (list []object) {
	for _, id := range sortedKeys(c.access.Pools) {
		if c.may("/pool/"+id, "Pool.Audit") {
			list = append(list, c.poolResource(id))
		}
	}
	return list
}

// poolResource has the totals of the pool's running guests, if there are any.
func (s *Server) poolResource(id string) object {
	o := object{"id": "/pool/" + id, "type": "pool", "pool": id}
	var uptime, cpus int
	var used, size int64
	for vmid := range s.access.Pools[id].VMs {
		if v := s.vms[vmid]; v != nil && v.run != nil {
			uptime, cpus = max(uptime, int(time.Since(v.run.started).Seconds())), cpus+v.config.cores()
			used, size = used+v.usedMemory(), size+int64(v.config.memoryMiB())*mib
			maps.Copy(o, object{"uptime": uptime, "cpu": 0, "maxcpu": cpus, "mem": used, "maxmem": size})
		}
	}
	return o
}

func (c *call) vmResources() (list []object) {
	for _, id := range sortedKeys(c.vms) {
		if !c.may(vmACLPath(id), "VM.Audit") {
			continue
		}
		v := c.vms[id]
		o := c.vmResource(v)
		setText(o, "tags", strings.TrimSpace(v.config["tags"]))
		setText(o, "lock", v.config["lock"])
		c.ha.addHAState(o, v.sid())
		if pool := c.access.PoolOf(id); pool != "" && c.may("/pool/"+pool, "Pool.Audit") {
			o["pool"] = pool
		}
		list = append(list, o)
	}
	return list
}

func (c *call) hostResources() (list []object) {
	for _, h := range c.hosts {
		o := c.hostResource(h)
		o["cgroup-mode"] = 2
		setText(o, "hastate", c.ha.nodeState(h.Name))
		list = append(list, o)
	}
	return list
}

func (c *call) storageResources() (list []object) {
	for _, id := range sortedKeys(c.storages) {
		for _, h := range c.hosts {
			if st := c.storages[id]; st.checkEnabled(h) == nil && c.may("/storage/"+id, "Datastore.Audit") {
				list = append(list, c.storageResource(st, h))
			}
		}
	}
	return list
}
