package spec

import (
	"regexp"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

func refuseHostDrive(result proxmox.Settings, key string) *Objection {
	if volume := result.Drive(key).Volume(); volume == "cdrom" || strings.HasPrefix(volume, "/") {
		return &Objection{Why: "is the host's own drive " + volume + ", which clones cannot each have", StopsClone: true}
	}
	return nil
}

// oldUSBSlots is how many USB devices a VM can have unless Proxmox knows that its system has an xHCI driver.
const oldUSBSlots = 5

func refuseDevice(result proxmox.Settings, key string) *Objection {
	bus := proxmox.USB
	if strings.HasPrefix(key, proxmox.PCI.SlotPrefix()) {
		bus = proxmox.PCI
	}
	switch host := result.Properties(key).Get("", "host"); {
	case host != "" && !strings.EqualFold(host, "spice"):
		return &Objection{
			Why: "is the host's device " + host + ", which every clone would claim, and only root may clone", StopsClone: true,
			Instead: "Map it under Datacenter, Resource Mappings, and name the mapping in the template or in " + MappingAttribute(bus),
		}
	case bus == proxmox.USB && result["ostype"] != "l26" && len(result.Numbered("usb")) > oldUSBSlots && key == result.Numbered("usb")[oldUSBSlots]:
		return &Objection{Attribute: "usb_mappings", Why: "would be a sixth USB device, which needs the ostype l26", Instead: "Set that ostype, or name fewer devices"}
	}
	return nil
}

// unfitArguments are the options of QEMU that displace a node's size or identity, or keep it from running on.
var unfitArguments = regexp.MustCompile(`(?:^|\s)['"]?-(-?(?:m|smp|uuid|no-reboot|S))['"]?(?:\s|$)|-(smbios)['"]?\s+['"]?type=1,\S*\b(?:serial|uuid)=`)

// refuseArguments names only the option, since its value may be a secret.
func refuseArguments(result proxmox.Settings, key string) *Objection {
	match := unfitArguments.FindStringSubmatch(result[key])
	if match == nil {
		return nil
	}
	return &Objection{
		Why:     "pass -" + match[1] + match[2] + " to QEMU, which overrules a node's size, identity or restarts, and only root may change them",
		Instead: "Take that option out of them",
	}
}
