package pvesim

import (
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/nocloud"
)

const agentPingTimeout = 3 * time.Second

// onAgent takes any one of release 9's privileges for the agent. Release 8 has only VM.Monitor.
func onAgent(privileges ...string) permission {
	return func(c *call) error {
		if c.release < 9 {
			return onVM("VM.Monitor")(c)
		}
		return onVM(append(privileges, "VM.GuestAgent.Unrestricted")...)(c)
	}
}

func agentRoutes() []route {
	audit := onAgent("VM.GuestAgent.Audit")
	return []route{
		{"POST " + vmPath + "/agent/ping", nil, audit, agentCommand(func(*Server, *vm) any { return object{} })},
		{"GET " + vmPath + "/agent/network-get-interfaces", nil, audit, installedAgentCommand(agentInterfaces)},
		{"GET " + vmPath + "/agent/get-osinfo", nil, audit, agentCommand(agentOSInfo)},
		{"GET " + vmPath + "/agent/get-fsinfo", nil, audit, installedAgentCommand(agentFileSystems)},
		{"GET " + vmPath + "/agent/get-host-name", nil, audit, installedAgentCommand(agentHostName)},
	}
}

func agentCommand(answer func(*Server, *vm) any) func(*call) (any, error) {
	return vmHandler(func(c *call, v *vm) (any, error) {
		if !v.config.agent() {
			return nil, fail("No QEMU guest agent configured")
		}
		if v.run == nil {
			return nil, fail("VM %d is not running", v.id)
		}
		up, err := c.until(agentPingTimeout, func() bool {
			return v.run != nil && v.run.booted && !v.run.paused && !c.behaviour(v).NoAgent
		})
		if !up {
			return nil, firstError(err, fail("QEMU guest agent is not running"))
		}
		return object{"result": answer(c.Server, v)}, nil
	})
}

// installedAgentCommand is one that the bootstrap does not answer in the agent's place. Proxmox
// passes an agent's error on as a result.
func installedAgentCommand(answer func(*Server, *vm) any) func(*call) (any, error) {
	return agentCommand(func(s *Server, v *vm) any {
		if b := v.run.bootstrap; b.BeforeAgent && !b.succeeded() {
			return object{"error": object{"class": "CommandNotFound", "desc": "qemu-guest-agent is not installed yet"}}
		}
		return answer(s, v)
	})
}

func agentHostName(_ *Server, v *vm) any {
	if nocloud.Prepares(v.run.guest.VendorData) && !v.run.bootstrap.succeeded() {
		return object{"host-name": "pve-k8s-preparing"}
	}
	return object{"host-name": v.run.guest.Hostname}
}

func agentInterfaces(s *Server, v *vm) any {
	b := s.behaviour(v)
	interfaces := b.Interfaces
	if interfaces == nil {
		interfaces = append([]Interface{{"lo", "00:00:00:00:00:00", []string{"127.0.0.1/8", "::1/128"}}}, s.nics(v)...)
	}
	list := []object{}
	for _, nic := range slices.Concat(interfaces, b.ExtraInterfaces) {
		o := object{"name": nic.Name}
		setText(o, "hardware-address", strings.ToLower(nic.MAC))
		var addresses []object
		for _, address := range nic.Addresses {
			ip, bits, _ := strings.Cut(address, "/")
			kind := "ipv4"
			if strings.Contains(ip, ":") {
				kind = "ipv6"
			}
			addresses = append(addresses, object{"ip-address": ip, "ip-address-type": kind, "prefix": atoi(bits)})
		}
		if addresses != nil {
			o["ip-addresses"] = addresses
		}
		list = append(list, o)
	}
	return list
}
