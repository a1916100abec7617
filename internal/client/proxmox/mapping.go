package proxmox

import "strings"

// Bus is a kind of host device that a resource mapping can name.
type Bus string

// The buses, as the API's paths name them.
const (
	PCI Bus = "pci"
	USB Bus = "usb"
)

// SlotPrefix is a VM's key for such a device, without its number.
func (b Bus) SlotPrefix() string {
	if b == PCI {
		return "hostpci"
	}
	return "usb"
}

// Title is the bus's name in a sentence.
func (b Bus) Title() string { return strings.ToUpper(string(b)) }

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

// ACLPath is where Mapping.Use is granted.
func (d Device) ACLPath() string { return "/mapping/" + string(d.Bus) + "/" + d.Mapping }

// Device returns the device in a slot. Its Mapping is empty if the slot names the host's hardware directly.
func (s Settings) Device(bus Bus, slot string) Device {
	p := s.Properties(slot)
	return Device{bus, p.Get("mapping"), p.Get("mdev")}
}

// Devices returns the mapped devices of the VM, PCI before USB and each in slot order.
func (s Settings) Devices() []Device {
	var devices []Device
	for _, bus := range []Bus{PCI, USB} {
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
