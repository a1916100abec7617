package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// immediateOptions change on a running VM whatever its hotplug setting.
var immediateOptions = strings.Fields("description hookscript lock migrate_downtime migrate_speed name onboot protection shares " +
	"startup tags vmstatestorage cpulimit cpuunits unused " +
	"cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig")

// applyPending applies every pending change to a stopped VM, and to a running one those that it can take.
func (j *job) applyPending(v *vm) error {
	problems := map[string]string{}
	for _, key := range sortedKeys(v.deletes) {
		if v.run != nil && !v.hotplugs(key, "") {
			continue
		}
		if d := parseDrive(key, v.config[key]); isDrive(key) && !v.deletes[key] {
			j.detach(v, d)
		} else if isDrive(key) {
			if err := j.freeOwned(v, d); err != nil {
				problems[key] = fmt.Sprintf("unable to apply pending change %s : %v", key, err)
				continue
			}
		}
		delete(v.config, key)
		delete(v.deletes, key)
	}
	newCloudInit := false
	for _, key := range sortedKeys(v.pending) {
		value := v.pending[key]
		if v.run != nil && !v.hotplugs(key, value) {
			continue
		}
		if bridge := netFormat.Parse(value)["bridge"]; v.run != nil && family(key) == "net" && bridge != "" && !v.host.hasBridge(bridge) {
			problems[key] = fmt.Sprintf("hotplug problem - bridge '%s' does not exist\n", bridge)
			continue
		}
		if old, d := parseDrive(key, v.config[key]), parseDrive(key, value); isDrive(key) && old.file() != d.file() {
			j.detach(v, old)
			newCloudInit = newCloudInit || d.isCloudInit()
		}
		v.config[key] = value
		delete(v.pending, key)
	}
	v.tidyUnused()
	if len(problems) > 0 {
		return badParams(problems)
	}
	if newCloudInit {
		_, _, err := j.generateCloudInit(v)
		return err
	}
	return nil
}

func (c config) hotplug(feature string) bool {
	features := cmp.Or(c["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(param.Split(features), feature)
}

// hotplugs reports whether a running VM can take a value. An empty one is a deletion.
func (v *vm) hotplugs(key, value string) bool {
	old := v.config[key]
	switch family(key) {
	case "net":
		return v.config.hotplug("network") || sameIn(netFormat, old, value, "model", "macaddr", "queues", "mtu")
	case "scsi", "virtio", "ide", "sata":
		return v.hotplugsDrive(key, old, value)
	case "memory":
		return v.config.hotplug("memory") && v.config.flag("numa")
	case "vcpus":
		return v.config.hotplug("cpu")
	case "tablet", "usb":
		return v.config.hotplug("usb")
	case "balloon":
		return (old == "0") == (value == "0")
	case "hotplug":
		return !strings.Contains(old+value, "cpu") && !strings.Contains(old+value, "memory")
	case "agent":
		return old != "" && value != "" && sameIn(agentFormat, old, value, "enabled", "type")
	}
	return slices.Contains(immediateOptions, family(key))
}

func (v *vm) hotplugsDrive(key, old, value string) bool {
	if old != "" && value != "" {
		if !parseDrive(key, old).isDisk() {
			return !parseDrive(key, value).isDisk()
		}
		if sameIn(anyDrive, old, value, "file") {
			return sameIn(anyDrive, old, value, "aio", "discard", "iothread", "queues", "product", "cache", "ssd", "vendor", "ro")
		}
	}
	return v.config.hotplug("disk") && family(key) != "ide" && family(key) != "sata"
}

func sameIn(format param.Properties, a, b string, keys ...string) bool {
	first, second := format.Parse(a), format.Parse(b)
	return !slices.ContainsFunc(keys, func(key string) bool { return first[key] != second[key] })
}
