package world

// PCIMapping is a cluster-wide name for PCI devices.
type PCIMapping struct {
	ID       string
	DeviceID string              // vendor:device, such as 10de:2236
	Devices  map[string][]string // by host: PCI addresses, such as 0000:01:00.0
	// Types makes the devices mediated. It has how many instances of each type fit on one device, which serves
	// one type at a time.
	Types map[string]int
}

// USBMapping is a cluster-wide name for one USB device on each of some hosts.
type USBMapping struct {
	ID       string
	DeviceID string // vendor:product, such as 10c4:ea60
	Hosts    []string
}

// DirMapping is a cluster-wide name for a directory on each of some hosts, which VMs share through virtiofs.
type DirMapping struct {
	ID, Path string
	Hosts    []string
}
