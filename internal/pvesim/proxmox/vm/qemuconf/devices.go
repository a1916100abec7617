package qemuconf

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/param"
)

var (
	usbFormat = param.Properties{Default: "host", Keys: param.Set{
		"host": param.Match(`(0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\d+-\d+(\.\d+)*|(?i:spice)`), "mapping": param.ConfigID, "usb3": param.Bool,
	}}
	virtiofsFormat = param.Properties{Default: "dirid", Keys: param.Set{
		"dirid": param.ConfigID.Required(), "cache": param.Enum("auto", "always", "metadata", "never"),
		"direct-io": param.Bool, "expose-acl": param.Bool, "expose-xattr": param.Bool,
	}}
)

// Mapping names the resource mapping of a key. The id is empty for a device that is given by its address.
func (c Config) Mapping(key string) (kind, id string) {
	switch Family(key) {
	case "hostpci":
		return "pci", PCIFormat.Parse(c[key])["mapping"]
	case "usb":
		return "usb", usbFormat.Parse(c[key])["mapping"]
	case "virtiofs":
		return "dir", virtiofsFormat.Parse(c[key])["dirid"]
	}
	return "", ""
}

// MappedKeys lists the keys that name a resource mapping.
func (c Config) MappedKeys() []string {
	return slices.DeleteFunc(c.Keys("hostpci", "usb", "virtiofs"), func(key string) bool {
		_, id := c.Mapping(key)
		return id == ""
	})
}

// LocalDevices lists the keys that name hardware of the host without a mapping.
func (c Config) LocalDevices() []string {
	keys := []string{}
	if c["ivshmem"] != "" {
		keys = append(keys, "ivshmem")
	}
	return slices.DeleteFunc(append(keys, c.Keys("hostpci", "usb", "serial", "parallel")...), func(key string) bool {
		_, id := c.Mapping(key)
		return c[key] == "socket" || usbFormat.Parse(c[key])["host"] == "spice" || id != ""
	})
}

func (c Config) UsesHardwareRNG() bool { return rngFormat.Parse(c["rng0"])["source"] == "/dev/hwrng" }

// NUMANode returns the values of a numa key.
func (c Config) NUMANode(key string) map[string]string { return numaFormat.Parse(c[key]) }
