// Package qemuconf is the format of a VM's config file: its options, and the drives among them.
package qemuconf

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Config is a VM's config file, or a part of it such as a snapshot or the pending changes.
type Config map[string]string

func (c Config) Flag(key string) bool { return c[key] == "1" }

func (c Config) MAC(key string) string { return strings.ToLower(NetFormat.Parse(c[key])["macaddr"]) }

// Family is a key without its number: scsi for scsi3.
func Family(key string) string { return strings.TrimRight(key, "0123456789") }

func KeyNumber(key string) int { return conf.Atoi(key[len(Family(key)):]) }

// Keys lists the numbered keys of each family in turn, by number.
func (c Config) Keys(families ...string) (keys []string) {
	for _, name := range families {
		start := len(keys)
		for key := range c {
			if key != name && Family(key) == name {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys[start:], func(a, b string) int { return KeyNumber(a) - KeyNumber(b) })
	}
	return keys
}

func (c Config) MemoryMiB() int {
	return cmp.Or(conf.Atoi(memoryFormat.Parse(c["memory"])["current"]), 512)
}

func (c Config) Cores() int {
	return cmp.Or(conf.Atoi(c["cores"]), 1) * cmp.Or(conf.Atoi(c["sockets"]), 1)
}

func (c Config) AgentEnabled() bool { return AgentFormat.Parse(c["agent"])["enabled"] == "1" }

func (c Config) BootOrder() []string { return param.Split(bootFormat.Parse(c["boot"])["order"]) }

// PrintBootOrder gives a space for no devices, which is how an empty value reads back.
func PrintBootOrder(devices []string) string {
	if len(devices) == 0 {
		return " "
	}
	return "order=" + strings.Join(devices, ";")
}

func DisplayValue(key, value string) any {
	if key == "cipassword" {
		return reply.HiddenPassword
	}
	return conf.Typed(Options, key, value)
}

// DefaultBootOrder is the first disk, the first CD drive and the first NIC.
func (c Config) DefaultBootOrder() (order []string) {
	if disks := c.BootDisks(); len(disks) > 0 {
		order = append(order, disks[0].Key)
	}
	if cds := slices.DeleteFunc(c.Drives(), Drive.IsDisk); len(cds) > 0 {
		order = append(order, cds[0].Key)
	}
	if nics := c.Keys("net"); len(nics) > 0 {
		order = append(order, nics[0])
	}
	return order
}

// LocalDevices lists the keys that name hardware of the host without a mapping.
func (c Config) LocalDevices() []string {
	return slices.DeleteFunc(append([]string{}, c.Keys("hostpci", "usb", "serial", "parallel")...), func(key string) bool {
		device := PCIFormat.Parse(c[key])
		return c[key] == "socket" || device["host"] == "spice" || device["mapping"] != ""
	})
}

func (c Config) Hotplug(feature string) bool {
	features := cmp.Or(c["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(param.Split(features), feature)
}

// Hardware is the part of a config that a snapshot takes and a rollback puts back.
func (c Config) Hardware() Config {
	values := maps.Clone(c)
	maps.DeleteFunc(values, func(key, _ string) bool {
		return Family(key) == "unused" || slices.Contains([]string{"snapstate", "snaptime", "vmstate", "lock", "description"}, key)
	})
	return values
}

func (c Config) SetDescription(text string) {
	if c["description"] = strings.TrimRight(text, " \t\r\n"); c["description"] == "" {
		delete(c, "description")
	}
}

func (c Config) SkipParent(parent, grandparent string) {
	if c["parent"] != parent {
		return
	}
	if c["parent"] = grandparent; grandparent == "" {
		delete(c, "parent")
	}
}

// VCPUs is how many of the cores are plugged in at a start.
func (c Config) VCPUs() int { return cmp.Or(conf.Atoi(c["vcpus"]), c.Cores()) }

// PCIMapping names the mapping of a hostpci key, or is empty for a device that is given by its address.
func (c Config) PCIMapping(key string) string { return PCIFormat.Parse(c[key])["mapping"] }
