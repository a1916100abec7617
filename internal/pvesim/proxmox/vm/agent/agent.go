// Package agent serves the calls to a VM's guest agent.
package agent

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/world"
)

// Service answers as the QEMU guest agent of each VM would.
type Service struct {
	Boot *boot.Service
	VMs  *vm.Registry
}

const agentPingTimeout = 3 * time.Second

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
	audit := onAgent("VM.GuestAgent.Audit")
	return []api.Route{
		api.On("POST "+api.VMPath+"/agent/ping", nil, audit, s.agentCommand(func(*vm.VM) any { return reply.Object{} })),
		api.On("GET "+api.VMPath+"/agent/network-get-interfaces", nil, audit, s.installedAgentCommand(s.agentInterfaces)),
		api.On("GET "+api.VMPath+"/agent/get-osinfo", nil, audit, s.agentCommand(agentOSInfo)),
		api.On("GET "+api.VMPath+"/agent/get-fsinfo", nil, audit, s.installedAgentCommand(agentFileSystems)),
		api.On("GET "+api.VMPath+"/agent/get-host-name", nil, audit, s.installedAgentCommand(agentHostName)),
	}
}

func (s *Service) agentCommand(answer func(*vm.VM) any) api.Handler {
	return s.VMs.Handler(func(c *api.Call, v *vm.VM) (any, error) {
		if !v.Config.AgentEnabled() {
			return nil, reply.Fail("No QEMU guest agent configured")
		}
		if v.Process == nil {
			return nil, reply.Fail("VM %d is not running", v.ID)
		}
		up, err := c.WaitUntil(agentPingTimeout, func() bool {
			return v.Process != nil && v.Process.Booted && !v.Process.Paused && !s.Boot.Behaviour(v).NoAgent
		})
		if !up {
			return nil, reply.FirstError(err, reply.Fail("QEMU guest agent is not running"))
		}
		return reply.Object{"result": answer(v)}, nil
	})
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
	b := s.Boot.Behaviour(v)
	interfaces := b.Interfaces
	if interfaces == nil {
		interfaces = append([]world.Interface{{Name: "lo", MAC: "00:00:00:00:00:00", Addresses: []string{"127.0.0.1/8", "::1/128"}}}, s.Boot.NICs(v)...)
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
			addresses = append(addresses, reply.Object{"ip-address": ip, "ip-address-type": kind, "prefix": conf.Atoi(bits)})
		}
		if addresses != nil {
			o["ip-addresses"] = addresses
		}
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
