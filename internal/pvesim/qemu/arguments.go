package qemu

import (
	"fmt"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/guest"
)

// escape keeps a value in one of QEMU's comma-separated lists.
func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

func (m *machine) arguments(hw guest.Hardware, console string) ([]string, error) {
	args := []string{
		"-nodefaults", "-display", "none", "-accel", "tcg",
		// Proxmox's x86-64-v2-AES, and pclmulqdq, which Linux takes to come with AES.
		"-cpu", "qemu64,+aes,+pclmulqdq,+popcnt,+pni,+sse4.1,+sse4.2,+ssse3",
		"-smp", strconv.Itoa(hw.Cores), "-m", strconv.Itoa(hw.MemoryMiB),
		"-smbios", "type=1,uuid=" + hw.UUID + ",serial=" + escape(hw.Serial),
		"-chardev", "file,id=console,append=on,path=" + escape(console), "-serial", "chardev:console",
		"-qmp", "unix:" + escape(m.monitorSocket) + ",server=on,wait=off",
		"-device", "VGA", "-device", "virtio-scsi-pci,id=scsi",
	}
	if hw.Agent {
		args = append(args, "-chardev", "socket,id=agent,server=on,wait=off,path="+escape(m.agentSocket),
			"-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0")
	}
	for _, d := range hw.Disks {
		id := d.Bus + strconv.Itoa(d.Index)
		var device string
		switch d.Bus {
		case "scsi":
			device = fmt.Sprintf("scsi-hd,bus=scsi.0,lun=%d", d.Index)
		case "virtio":
			device = "virtio-blk-pci"
		default:
			return nil, fmt.Errorf("%s: real guests have only scsi and virtio disks", id)
		}
		if d.BootOrder > 0 {
			device += fmt.Sprintf(",bootindex=%d", d.BootOrder)
		}
		args = append(args, "-drive", "if=none,format=qcow2,cache=unsafe,id="+id+",file="+escape(d.Overlay), "-device", device+",drive="+id)
	}
	for _, nic := range hw.NICs {
		id := "net" + strconv.Itoa(nic.Index)
		// The slot gives the guest the names that it has on Proxmox, from ens18.
		args = append(args, "-netdev", "tap,script=no,downscript=no,id="+id+",ifname="+tap(hw, nic),
			"-device", fmt.Sprintf("virtio-net-pci,romfile=,netdev=%s,mac=%s,addr=%#x", id, nic.MAC, 18+nic.Index))
	}
	return args, nil
}
