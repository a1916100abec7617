package boot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

const agentPingTimeout = 3 * time.Second

// guestFilesystems is how many file systems a guest says that it froze or thawed.
const guestFilesystems = 2

// onAgent takes any one of release 9's privileges for the agent. Release 8 has only VM.Monitor.
func onAgent(privileges ...string) api.Permission {
	return func(c *api.Call) error {
		if c.Release < 9 {
			return api.OnVM("VM.Monitor")(c)
		}
		return api.OnVM(append(privileges, "VM.GuestAgent.Unrestricted")...)(c)
	}
}

func (s *Service) agentRoutes() []api.Route {
	const manage = "VM.GuestAgent.FileSystemMgmt"
	const fsfreeze = "POST " + api.VMPath + "/agent/fsfreeze-"
	audit := onAgent("VM.GuestAgent.Audit")
	return s.withRealAgents([]api.Route{
		api.On("POST "+api.VMPath+"/agent/ping", nil, audit, s.agentCommand(func(*vm.VM) any { return reply.Object{} })),
		api.On("GET "+api.VMPath+"/agent/network-get-interfaces", nil, audit, s.installedAgentCommand(s.agentInterfaces)),
		api.On("GET "+api.VMPath+"/agent/info", nil, audit, s.installedAgentCommand(s.agentInfo)),
		api.On("GET "+api.VMPath+"/agent/get-osinfo", nil, audit, s.agentCommand(agentOSInfo)),
		api.On("GET "+api.VMPath+"/agent/get-fsinfo", nil, audit, s.installedAgentCommand(agentFileSystems)),
		api.On("GET "+api.VMPath+"/agent/get-host-name", nil, audit, s.installedAgentCommand(agentHostName)),
		api.On(fsfreeze+"status", nil, onAgent("VM.GuestAgent.Audit", manage), s.agentCommand(func(v *vm.VM) any {
			if v.Process.Frozen {
				return "frozen"
			}
			return "thawed"
		})),
		api.On(fsfreeze+"freeze", nil, onAgent(manage), s.agentCommand(func(v *vm.VM) any {
			if v.Process.Frozen {
				return reply.Object{"error": reply.Object{"class": "CommandNotFound", "desc": "Command guest-fsfreeze-freeze has been disabled: the agent is in frozen state"}}
			}
			v.Process.Frozen = true
			return guestFilesystems
		})),
		api.On(fsfreeze+"thaw", nil, onAgent(manage), s.agentCommand(func(v *vm.VM) any {
			thawed := guestFilesystems * reply.Bit(v.Process.Frozen)
			v.Process.Frozen = false
			return thawed
		})),
	})
}

func (s *Service) agentCommand(answer func(*vm.VM) any) api.Handler {
	return s.VMs.Handler(func(c *api.Call, v *vm.VM) (any, error) {
		if err := s.awaitAgent(c, v); err != nil {
			return nil, err
		}
		return reply.Object{"result": answer(v)}, nil
	})
}

// awaitAgent is the check with which Proxmox begins each call of an agent.
func (s *Service) awaitAgent(c *api.Call, v *vm.VM) error {
	if !v.Config.AgentEnabled() {
		return reply.Fail("No QEMU guest agent configured")
	}
	if v.Process == nil {
		return reply.Fail("VM %d is not running", v.ID)
	}
	up, err := c.WaitUntil(agentPingTimeout, func() bool {
		return v.Process != nil && v.Process.Booted && !v.Process.Paused && !s.Behaviour(v).NoAgent
	})
	if !up {
		return reply.FirstError(err, reply.Fail("QEMU guest agent is not running"))
	}
	return nil
}

// installedAgentCommand is one that the bootstrap does not answer in the agent's place. Proxmox
// passes an agent's error on as a result.
func (s *Service) installedAgentCommand(answer func(*vm.VM) any) api.Handler {
	return s.agentCommand(func(v *vm.VM) any {
		if b := v.Process.Bootstrap; b.BeforeAgent && !b.Succeeded() {
			return reply.Object{"error": reply.Object{"class": "CommandNotFound", "desc": "qemu-guest-agent is not installed yet"}}
		}
		return answer(v)
	})
}

func agentHostName(v *vm.VM) any {
	if nocloud.Prepares(v.Process.Guest.VendorData) && !v.Process.Bootstrap.Succeeded() {
		return reply.Object{"host-name": "pve-k8s-preparing"}
	}
	return reply.Object{"host-name": v.Process.Guest.Hostname}
}

func (s *Service) agentInterfaces(v *vm.VM) any {
	b := s.Behaviour(v)
	interfaces := b.Interfaces
	if interfaces == nil {
		interfaces = append([]world.Interface{{Name: "lo", MAC: "00:00:00:00:00:00", Addresses: []string{"127.0.0.1/8", "::1/128"}}}, s.configureNICs(v)...)
	}
	list := []reply.Object{}
	for _, nic := range slices.Concat(interfaces, b.ExtraInterfaces) {
		o := reply.Object{"name": nic.Name}
		reply.SetText(o, "hardware-address", strings.ToLower(nic.MAC))
		var addresses []reply.Object
		for _, address := range nic.Addresses {
			ip, bits, _ := strings.Cut(address, "/")
			kind := "ipv4"
			if strings.Contains(ip, ":") {
				kind = "ipv6"
			}
			addresses = append(addresses, reply.Object{"ip-address": ip, "ip-address-type": kind, "prefix": param.Atoi(bits)})
		}
		reply.SetList(o, "ip-addresses", addresses)
		list = append(list, o)
	}
	return list
}

// agentOSInfo is the guest's os-release, in which an unfinished bootstrap keeps its report.
func agentOSInfo(v *vm.VM) any {
	info := reply.Object{
		"id": "debian", "name": "Debian GNU/Linux", "pretty-name": "Debian GNU/Linux 13 (trixie)", "version": "13 (trixie)", "version-id": "13",
		"kernel-release": "6.12.0-cloud-amd64", "kernel-version": "#1 SMP", "machine": "x86_64",
	}
	if b := v.Process.Bootstrap; !b.Succeeded() {
		info["variant-id"], info["variant"] = "pve-k8s-running", url.PathEscape(strings.Join(append([]string{b.Failure}, b.Log...), "\n"))
		if b.Failure != "" {
			info["variant-id"] = "pve-k8s-failed"
		}
	}
	return info
}

// agentFileSystems has the root file system, and each VirtIO disk that the user data or the provider mounts by its serial.
func agentFileSystems(v *vm.VM) any {
	list := []reply.Object{fileSystem("/", "sda1", "scsi", "0QEMU_QEMU_HARDDISK_drive-scsi0")}
	mounts, letter := nocloud.Mounts(v.Process.Guest.UserData), 'a'
	for _, d := range v.Config.Drives() {
		if !strings.HasPrefix(d.Key, "virtio") {
			continue
		}
		if at := cmp.Or(v.Process.Guest.MountPaths()[d.Values["serial"]], mounts["/dev/disk/by-id/virtio-"+d.Values["serial"]]); at != "" {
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
	if !r.Booted || r.Paused || s.Behaviour(v).NoAgent {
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

const agentCommandTimeout = 5 * time.Second

// withRealAgents lets a real guest's agent answer in place of the simulated one.
func (s *Service) withRealAgents(routes []api.Route) []api.Route {
	for i, r := range routes {
		_, command, ok := strings.Cut(r.Pattern, api.VMPath+"/agent/")
		if !ok {
			continue
		}
		routes[i].Handle = func(c *api.Call) (any, error) {
			if v := s.VMs.Local(c.Job, c.VMID()); v != nil && v.Process != nil && v.Process.Machine != nil && v.Config.AgentEnabled() {
				result, err := askRealAgent(c, v, "guest-"+command, nil)
				return reply.Object{"result": result}, err
			}
			return r.Handle(c)
		}
	}
	return routes
}

func askRealAgent(c *api.Call, v *vm.VM, command string, arguments any) (result json.RawMessage, err error) {
	machine := v.Process.Machine
	ask := func(command string, arguments any) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			result, err = machine.Agent(ctx, command, arguments)
			return err
		}
	}
	if c.WaitOutside(agentPingTimeout, ask("guest-ping", nil)) != nil {
		return nil, reply.Fail("QEMU guest agent is not running")
	}
	if err := c.WaitOutside(agentCommandTimeout, ask(command, arguments)); err != nil {
		return nil, reply.Fail("VM %d qmp command '%s' failed - %v", v.ID, command, err)
	}
	return result, nil
}
