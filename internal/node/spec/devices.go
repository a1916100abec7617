package spec

import (
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// MappingAttribute names the attribute that lists a node's devices on a bus.
func MappingAttribute(bus proxmox.Bus) string { return string(bus) + "_mappings" }

// MappingIndex is a device's place in its attribute, or -1 for one that the VM has from elsewhere.
func (a Attributes) MappingIndex(device proxmox.Device) int {
	return slices.Index(map[proxmox.Bus][]string{proxmox.PCI: a.PCIMappings, proxmox.USB: a.USBMappings}[device.Bus], device.String())
}

// Devices returns the mapped devices that the attributes name.
func (a Attributes) Devices() (devices []proxmox.Device) {
	for _, item := range a.PCIMappings {
		devices = append(devices, proxmox.ParseDevice(proxmox.PCI, item))
	}
	for _, item := range a.USBMappings {
		devices = append(devices, proxmox.ParseDevice(proxmox.USB, item))
	}
	return devices
}

// ChangesDevices tells whether an edit names other devices.
func (a Attributes) ChangesDevices(before Attributes) bool {
	return !slices.Equal(a.Devices(), before.Devices())
}

// HidesDevices tells that the node's devices are not known until apply.
func (u Unknown) HidesDevices() bool { return u["pci_mappings"] || u["usb_mappings"] }

func mappingsOn(bus proxmox.Bus) func(proxmox.Settings) []string {
	return func(have proxmox.Settings) []string {
		items := []string{}
		for _, device := range have.Devices() {
			if device.Bus == bus {
				items = append(items, device.String())
			}
		}
		return items
	}
}

// withoutRemovedTypes spells out that an item which has lost its mediated type is to have none.
func withoutRemovedTypes(items, before []string) []string {
	items = slices.Clone(items)
	for i, item := range items {
		if slices.ContainsFunc(before, func(old string) bool { return strings.HasPrefix(old, item+",") }) {
			items[i] += ",mdev="
		}
	}
	return items
}

// writeMappings keeps each wanted device in its slot, and leaves devices without a mapping alone. A name alone
// also matches a slot to which the template or an operator gave a type, as it does one with any other option.
func writeMappings(bus proxmox.Bus) func(proxmox.Settings, string, []string) proxmox.Settings {
	return func(have proxmox.Settings, prefix string, items []string) proxmox.Settings {
		want, missing := proxmox.Settings{}, slices.Clone(items)
		keep := func(slots []string, matches func(proxmox.Device, string) bool) []string {
			return slices.DeleteFunc(slots, func(slot string) bool {
				i := slices.IndexFunc(missing, func(item string) bool { return matches(have.Device(bus, slot), item) })
				if i >= 0 {
					missing = slices.Delete(missing, i, i+1)
				}
				return i >= 0
			})
		}
		others := keep(have.Numbered(prefix), func(device proxmox.Device, item string) bool { return device == proxmox.ParseDevice(bus, item) })
		for _, slot := range keep(others, func(device proxmox.Device, item string) bool { return device.Mapping == item }) {
			if have.Device(bus, slot).Mapping != "" {
				want[slot] = ""
			}
		}
		for n := 0; len(missing) > 0; n++ {
			slot := prefix + strconv.Itoa(n)
			if _, freed := want[slot]; have[slot] == "" || freed {
				want[slot], missing = deviceValue(have, proxmox.ParseDevice(bus, missing[0])), missing[1:]
			}
		}
		return want
	}
}

func deviceValue(have proxmox.Settings, device proxmox.Device) string {
	value := proxmox.Properties{}.With("mapping", device.Mapping).With("mdev", device.Type)
	if device.Bus == proxmox.PCI && have.IsQ35() {
		value = value.With("pcie", "1")
	}
	if device.Bus == proxmox.USB && have["ostype"] != "l26" { // Otherwise it would be on a USB 2 controller.
		value = value.With("usb3", "1")
	}
	return value.String()
}
