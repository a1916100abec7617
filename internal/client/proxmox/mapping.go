package proxmox

import (
	"context"
	"strings"
)

// Bus is a kind of host device that a resource mapping can name.
type Bus string

// The buses, as the API's paths name them.
const (
	PCI Bus = "pci"
	USB Bus = "usb"
	// Dir is a directory that is shared through virtiofs.
	Dir Bus = "dir"
)

// Buses lists them all.
var Buses = []Bus{PCI, USB, Dir}

// SlotPrefix is a VM's key for such a device, without its number.
func (b Bus) SlotPrefix() string {
	return map[Bus]string{PCI: "hostpci", USB: "usb", Dir: "virtiofs"}[b]
}

// Device is one use of a resource mapping.
type Device struct {
	Bus     Bus
	Mapping string
	// Type is a mediated type, of which the VM gets one instance. Without one it gets a whole device.
	Type string
}

// ParseDevice reads what String writes.
func ParseDevice(bus Bus, text string) Device {
	p := ParseProperties(text)
	return Device{bus, p.Get(""), p.Get("mdev")}
}

// String is NAME or NAME,mdev=TYPE.
func (d Device) String() string {
	return Properties{}.With("", d.Mapping).With("mdev", d.Type).String()
}

// Whole is the device without its mediated type.
func (d Device) Whole() Device { return Device{Bus: d.Bus, Mapping: d.Mapping} }

// ACLPath is where Mapping.Use is granted.
func (d Device) ACLPath() string { return "/mapping/" + string(d.Bus) + "/" + d.Mapping }

// Device returns the device in a slot. Its Mapping is empty if the slot names the host's hardware directly.
func (s Settings) Device(bus Bus, slot string) Device {
	p := s.Properties(slot)
	if bus == Dir {
		return Device{Bus: bus, Mapping: p.Get("", "dirid")}
	}
	return Device{bus, p.Get("mapping"), p.Get("mdev")}
}

// Devices returns the mapped devices of the VM, by bus and slot.
func (s Settings) Devices() []Device {
	var devices []Device
	for _, bus := range Buses {
		for _, slot := range s.Numbered(bus.SlotPrefix()) {
			if device := s.Device(bus, slot); device.Mapping != "" {
				devices = append(devices, device)
			}
		}
	}
	return devices
}

// IsQ35 tells whether the machine has PCI Express, whatever version it is pinned to.
func (s Settings) IsQ35() bool {
	return strings.Contains(s.Properties("machine").Get("", "type"), "q35")
}

// Mapping is a resource mapping.
type Mapping struct {
	// Paths has an item for each device on a host: its PCI address, USB port or directory, where it names one.
	Paths map[string][]string
	// Mediated devices can be split into instances.
	Mediated bool
}

// Mappings returns the mappings that the caller may see, by name.
func (c *Client) Mappings(ctx context.Context, bus Bus) (map[string]Mapping, error) {
	var rows []struct {
		ID   string
		Map  []string
		Mdev Bool
	}
	if err := c.Get(ctx, Path("cluster", "mapping", string(bus)), nil, &rows); err != nil {
		return nil, err
	}
	mappings := map[string]Mapping{}
	for _, row := range rows {
		mapping := Mapping{Paths: map[string][]string{}, Mediated: bool(row.Mdev)}
		for _, text := range row.Map {
			entry := ParseProperties(text)
			mapping.Paths[entry.Get("node")] = append(mapping.Paths[entry.Get("node")], entry.Get("path"))
		}
		mappings[row.ID] = mapping
	}
	return mappings, nil
}

// FreeInstances returns how many more instances of each mediated type a PCI device can make. It needs Sys.Audit
// on /. Asked for a mapping's name instead, Proxmox would answer for its first device alone.
func (c *Client) FreeInstances(ctx context.Context, host, address string) (map[string]int, error) {
	if !strings.Contains(address, ".") {
		address += ".0" // A mapping may name a device with all its functions.
	}
	var rows []struct {
		Type      string
		Available Int
	}
	err := c.Get(ctx, Path("nodes", host, "hardware", "pci", address, "mdev"), nil, &rows)
	free := map[string]int{}
	for _, row := range rows {
		free[row.Type] = int(row.Available)
	}
	return free, err
}
