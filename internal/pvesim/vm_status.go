package pvesim

import (
	"cmp"
	"fmt"
	"strings"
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
	if v.run != nil && s.release >= 9 {
		for _, resource := range []string{"cpu", "io", "memory"} {
			o["pressure"+resource+"some"], o["pressure"+resource+"full"] = 0, 0
		}
	}
	if balloon := atoi(v.config["balloon"]); balloon > 0 {
		o["balloon_min"], o["shares"] = int64(balloon)*mib, atoi(cmp.Or(v.config["shares"], "1000"))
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
				v.addLiveStatus(o)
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

// addLiveStatus adds what a host learns by asking QEMU and the VM's taps.
func (v *vm) addLiveStatus(o object) {
	if o["qmpstatus"] = v.qmpStatus(); v.run == nil {
		return
	}
	nics := object{}
	for _, key := range v.config.keys("net") {
		if netFormat.Parse(v.config[key])["bridge"] != "" {
			nics[fmt.Sprintf("tap%di%d", v.id, keyNumber(key))], o["nics"] = object{"netin": 0, "netout": 0}, nics
		}
	}
}

func currentStatus(c *call, v *vm) (any, error) {
	o := c.vmStatus(v)
	v.addLiveStatus(o)
	o["ha"] = c.guestHAStatus(v.sid())
	if vga := vgaFormat.Parse(v.config["vga"]); len(vga) > 0 {
		o["clipboard"] = nil
		setText(o, "clipboard", vga["clipboard"])
		if strings.HasPrefix(vga["type"], "qxl") || strings.HasPrefix(vga["type"], "virtio") {
			o["spice"] = 1
		}
	}
	if v.config.agent() {
		o["agent"] = 1
	}
	if v.run != nil {
		o["running-qemu"] = releases[c.release].qemu
	}
	return o, nil
}
