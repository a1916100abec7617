package spec

import (
	"slices"
	"strconv"

	"terraform-provider-pve/internal/client/proxmox"
)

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

// writeMappings keeps each wanted device in its slot, and leaves devices without a mapping alone.
func writeMappings(bus proxmox.Bus) func(proxmox.Settings, string, []string) proxmox.Settings {
	return func(have proxmox.Settings, prefix string, items []string) proxmox.Settings {
		want := proxmox.Settings{}
		missing := slices.Clone(items)
		for _, slot := range have.Numbered(prefix) {
			device := have.Device(bus, slot)
			if i := slices.Index(missing, device.String()); i >= 0 {
				missing = slices.Delete(missing, i, i+1)
			} else if device.Mapping != "" {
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
	return value.String()
}
