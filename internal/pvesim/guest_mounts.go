package pvesim

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/pvesim/nocloud"
)

// agentFileSystems has the root file system, and each VirtIO disk that the user data mounts by its serial.
func agentFileSystems(_ *Server, v *vm) any {
	list := []object{fileSystem("/", "sda1", "scsi", "0QEMU_QEMU_HARDDISK_drive-scsi0")}
	mounts, letter := nocloud.Mounts(v.run.guest.UserData), 'a'
	for _, d := range v.config.drives() {
		if !strings.HasPrefix(d.key, "virtio") {
			continue
		}
		if at, mounted := mounts["/dev/disk/by-id/virtio-"+d.values["serial"]]; mounted {
			list = append(list, fileSystem(at, fmt.Sprintf("vd%c", letter), "virtio", d.values["serial"]))
		}
		letter++
	}
	return list
}

func fileSystem(mountpoint, device, bus, serial string) object {
	return object{"name": device, "mountpoint": mountpoint, "type": "ext4", "disk": []object{{"bus-type": bus, "dev": "/dev/" + device, "serial": serial}}}
}
