package vm

import (
	"cmp"
	"fmt"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func Status(s *cluster.Cluster, v *VM) reply.Object {
	o := reply.Object{
		"vmid": v.ID, "name": cmp.Or(v.Config["name"], fmt.Sprintf("VM %d", v.ID)), "status": "stopped", "uptime": 0,
		"cpus": cmp.Or(conf.Atoi(v.Config["vcpus"]), min(v.Config.Cores(), v.Host.CPUs)), "cpu": 0,
		"maxmem": int64(v.Config.MemoryMiB()) * conf.MiB, "mem": v.UsedMemory(), "maxdisk": 0, "disk": 0, "netin": 0, "netout": 0,
	}
	if disks := v.Config.BootDisks(); len(disks) > 0 {
		o["maxdisk"] = disks[0].Size()
	}
	if s.Release >= 9 {
		o["memhost"] = v.UsedMemory()
	}
	if v.Process != nil {
		o["status"], o["pid"], o["uptime"] = "running", v.Process.PID, int(time.Since(v.Process.Started).Seconds())
	}
	if v.Process != nil && s.Release >= 9 {
		for _, resource := range []string{"cpu", "io", "memory"} {
			o["pressure"+resource+"some"], o["pressure"+resource+"full"] = 0, 0
		}
	}
	if balloon := conf.Atoi(v.Config["balloon"]); balloon > 0 {
		o["balloon_min"], o["shares"] = int64(balloon)*conf.MiB, conf.Atoi(cmp.Or(v.Config["shares"], "1000"))
	}
	if v.Config.Flag("template") {
		o["template"] = 1
	}
	if len(v.Config.Keys("serial")) > 0 {
		o["serial"] = 1
	}
	reply.SetText(o, "tags", v.Config["tags"])
	reply.SetText(o, "lock", v.Config["lock"])
	return o
}

func (v *VM) qmpStatus() string {
	switch {
	case v.Process == nil:
		return "stopped"
	case v.Process.Paused:
		return "paused"
	}
	return "running"
}

// AddLiveStatus adds what a host learns by asking QEMU and the VM's taps.
func (v *VM) AddLiveStatus(o reply.Object) {
	if o["qmpstatus"] = v.qmpStatus(); v.Process == nil {
		return
	}
	nics := reply.Object{}
	for _, key := range v.Config.Keys("net") {
		if qemuconf.NetFormat.Parse(v.Config[key])["bridge"] != "" {
			nics[fmt.Sprintf("tap%di%d", v.ID, qemuconf.KeyNumber(key))], o["nics"] = reply.Object{"netin": 0, "netout": 0}, nics
		}
	}
}
