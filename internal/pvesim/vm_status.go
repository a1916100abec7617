package pvesim

import (
	"cmp"
	"fmt"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

func statusRoutes() []route {
	return []route{
		{"GET " + nodePath + "/qemu", param.Set{"full": param.Bool}, nil, listVMs},
		{"GET " + vmPath + "/status/current", nil, onVM("VM.Audit"), vmHandler(currentStatus)},
	}
}

func (v *vm) usedMemory() int64 {
	return int64(bit(v.run != nil)) * int64(v.config.memoryMiB()) * mib / 4
}

func (s *Server) vmStatus(v *vm) object {
	o := object{
		"vmid": v.id, "name": cmp.Or(v.config["name"], fmt.Sprintf("VM %d", v.id)), "status": "stopped", "uptime": 0,
		"cpus": cmp.Or(atoi(v.config["vcpus"]), min(v.config.cores(), v.host.CPUs)), "cpu": 0,
		"maxmem": int64(v.config.memoryMiB()) * mib, "mem": v.usedMemory(), "maxdisk": 0, "disk": 0, "netin": 0, "netout": 0,
	}
	if disks := v.config.bootDisks(); len(disks) > 0 {
		o["maxdisk"] = disks[0].size()
	}
	if s.release >= 9 {
		o["memhost"] = v.usedMemory()
	}
	if v.run != nil {
		o["status"], o["pid"], o["uptime"] = "running", v.run.pid, int(time.Since(v.run.started).Seconds())
	}
	if v.config.flag("template") {
		o["template"] = 1
	}
	if len(v.config.keys("serial")) > 0 {
		o["serial"] = 1
	}
	setText(o, "tags", v.config["tags"])
	setText(o, "lock", v.config["lock"])
	return o
}

func listVMs(c *call) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(c.vms) {
		if v := c.localVM(id); v != nil && c.may(vmACLPath(id), "VM.Audit") {
			o := c.vmStatus(v)
			if c.flag("full") {
				o["qmpstatus"] = v.qmpStatus()
			}
			list = append(list, o)
		}
	}
	return list, nil
}

func (v *vm) qmpStatus() string {
	switch {
	case v.run == nil:
		return "stopped"
	case v.run.paused:
		return "paused"
	}
	return "running"
}

func currentStatus(c *call, v *vm) (any, error) {
	o := c.vmStatus(v)
	o["qmpstatus"], o["ha"] = v.qmpStatus(), c.guestHAStatus(v.sid())
	if v.config.agent() {
		o["agent"] = 1
	}
	if v.run != nil {
		o["running-qemu"] = releases[c.release].qemu
	}
	return o, nil
}
