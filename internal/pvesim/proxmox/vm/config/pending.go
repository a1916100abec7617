package config

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// immediateOptions change on a running VM whatever its hotplug setting.
var immediateOptions = strings.Fields("description hookscript lock migrate_downtime migrate_speed name onboot protection shares " +
	"startup tags vmstatestorage cpulimit cpuunits unused " +
	"cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig")

// ApplyPending applies every pending change to a stopped VM, and to a running one those that it can take.
func (s *Service) ApplyPending(j *task.Job, v *vm.VM) error {
	problems := map[string]string{}
	for _, key := range conf.SortedKeys(v.PendingDeletes) {
		if v.Process != nil && !hotplugs(v, key, "") {
			continue
		}
		if d := qemuconf.ParseDrive(key, v.Config[key]); qemuconf.IsDrive(key) && !v.PendingDeletes[key] {
			s.Volumes.Detach(v, d)
		} else if qemuconf.IsDrive(key) {
			if err := s.Volumes.FreeOwned(j, v, d); err != nil {
				problems[key] = fmt.Sprintf("unable to apply pending change %s : %v", key, err)
				continue
			}
		}
		delete(v.Config, key)
		delete(v.PendingDeletes, key)
	}
	newCloudInit := false
	for _, key := range conf.SortedKeys(v.Pending) {
		value := v.Pending[key]
		if v.Process != nil && !hotplugs(v, key, value) {
			continue
		}
		if bridge := qemuconf.NetFormat.Parse(value)["bridge"]; v.Process != nil && qemuconf.Family(key) == "net" && bridge != "" && !v.Host.HasBridge(bridge) {
			problems[key] = fmt.Sprintf("hotplug problem - bridge '%s' does not exist\n", bridge)
			continue
		}
		if old, d := qemuconf.ParseDrive(key, v.Config[key]), qemuconf.ParseDrive(key, value); qemuconf.IsDrive(key) && old.File() != d.File() {
			s.Volumes.Detach(v, old)
			newCloudInit = newCloudInit || d.IsCloudInit()
		}
		v.Config[key] = value
		delete(v.Pending, key)
	}
	v.ForgetReattached()
	if len(problems) > 0 {
		return reply.BadParams(problems)
	}
	if newCloudInit {
		_, _, err := s.CloudInit.Generate(j, v)
		return err
	}
	return nil
}

// hotplugs reports whether a running VM can take a value. An empty one is a deletion.
func hotplugs(v *vm.VM, key, value string) bool {
	old := v.Config[key]
	switch qemuconf.Family(key) {
	case "net":
		return v.Config.Hotplug("network") || sameIn(qemuconf.NetFormat, old, value, "model", "macaddr", "queues", "mtu")
	case "scsi", "virtio", "ide", "sata":
		return hotplugsDrive(v, key, old, value)
	case "memory":
		return v.Config.Hotplug("memory") && v.Config.Flag("numa")
	case "vcpus":
		return v.Config.Hotplug("cpu")
	case "tablet", "usb":
		return v.Config.Hotplug("usb")
	case "balloon":
		return (old == "0") == (value == "0")
	case "hotplug":
		return !strings.Contains(old+value, "cpu") && !strings.Contains(old+value, "memory")
	case "agent":
		return old != "" && value != "" && sameIn(qemuconf.AgentFormat, old, value, "enabled", "type")
	}
	return slices.Contains(immediateOptions, qemuconf.Family(key))
}

func hotplugsDrive(v *vm.VM, key, old, value string) bool {
	if old != "" && value != "" {
		if !qemuconf.ParseDrive(key, old).IsDisk() {
			return !qemuconf.ParseDrive(key, value).IsDisk()
		}
		if sameIn(qemuconf.DriveFormat, old, value, "file") {
			return sameIn(qemuconf.DriveFormat, old, value, "aio", "discard", "iothread", "queues", "product", "cache", "ssd", "vendor", "ro")
		}
	}
	return v.Config.Hotplug("disk") && qemuconf.Family(key) != "ide" && qemuconf.Family(key) != "sata"
}

func sameIn(format param.Properties, a, b string, keys ...string) bool {
	first, second := format.Parse(a), format.Parse(b)
	return !slices.ContainsFunc(keys, func(key string) bool { return first[key] != second[key] })
}
