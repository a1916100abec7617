package agent

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// agentFileSystems has the root file system, and each VirtIO disk that the user data mounts by its serial.
func agentFileSystems(v *vm.VM) any {
	list := []reply.Object{fileSystem("/", "sda1", "scsi", "0QEMU_QEMU_HARDDISK_drive-scsi0")}
	mounts, letter := nocloud.Mounts(v.Process.Guest.UserData), 'a'
	for _, d := range v.Config.Drives() {
		if !strings.HasPrefix(d.Key, "virtio") {
			continue
		}
		if at, mounted := mounts["/dev/disk/by-id/virtio-"+d.Values["serial"]]; mounted {
			list = append(list, fileSystem(at, fmt.Sprintf("vd%c", letter), "virtio", d.Values["serial"]))
		}
		letter++
	}
	return list
}

func fileSystem(mountpoint, device, bus, serial string) reply.Object {
	return reply.Object{"name": device, "mountpoint": mountpoint, "type": "ext4", "disk": []reply.Object{{"bus-type": bus, "dev": "/dev/" + device, "serial": serial}}}
}

// FreezeForSnapshot returns the thaw. A paused guest's agent does not answer, so it is neither frozen nor thawed.
func (s *Service) FreezeForSnapshot(j *task.Job, v *vm.VM, snap qemuconf.Config) (thaw func()) {
	r := v.Process
	if r == nil || snap["vmstate"] != "" || !v.Config.AgentEnabled() {
		return func() {}
	}
	if !r.Booted || r.Paused || s.Boot.Behaviour(v).NoAgent {
		j.Log("skipping guest filesystem freeze - agent configured but not running?")
		return func() {}
	}
	if r.Frozen && j.Release >= 9 {
		j.Log("skipping guest filesystem freeze - already frozen")
		return func() {}
	}
	r.Frozen = true
	return func() { r.Frozen = false }
}

// guestFilesystems is how many file systems a guest says that it froze or thawed.
const guestFilesystems = 2

func (s *Service) freezeRoutes() []api.Route {
	const manage = "VM.GuestAgent.FileSystemMgmt"
	const prefix = "POST " + api.VMPath + "/agent/fsfreeze-"
	return []api.Route{
		api.On(prefix+"status", nil, onAgent("VM.GuestAgent.Audit", manage), s.agentCommand(func(v *vm.VM) any {
			if v.Process.Frozen {
				return "frozen"
			}
			return "thawed"
		})),
		api.On(prefix+"freeze", nil, onAgent(manage), s.agentCommand(func(v *vm.VM) any {
			if v.Process.Frozen {
				return reply.Object{"error": reply.Object{"class": "CommandNotFound", "desc": "Command guest-fsfreeze-freeze has been disabled: the agent is in frozen state"}}
			}
			v.Process.Frozen = true
			return guestFilesystems
		})),
		api.On(prefix+"thaw", nil, onAgent(manage), s.agentCommand(func(v *vm.VM) any {
			thawed := guestFilesystems * reply.Bit(v.Process.Frozen)
			v.Process.Frozen = false
			return thawed
		})),
	}
}
