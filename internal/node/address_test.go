package node_test

import (
	"context"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestThePrimaryAddressIsNeverAVIPOrTheCNIs(t *testing.T) {
	sim, s := start(t)
	report := func(addresses ...string) {
		sim.SetGuestBehaviour("n-1", pvesim.GuestBehaviour{Interfaces: []pvesim.Interface{
			{Name: "lo", MAC: "00:00:00:00:00:00", Addresses: []string{"127.0.0.1/8"}},
			{Name: "cilium_host", MAC: "aa:bb:cc:00:00:01", Addresses: []string{"10.42.0.1/24", "fd00::1/64"}},
			{Name: "eth0", MAC: "bc:24:11:00:00:21", Addresses: addresses},
		}})
	}
	addresses := func() string { return s.Node("n-1").IPv4 + " " + s.Node("n-1").IPv6 }
	report("fe80::21/64")
	sim.Inject(pvesim.Fault{Path: "network-get-interfaces$", Times: 1, Status: 500, Message: "QEMU guest agent is not running"})
	sim.Inject(pvesim.Fault{Path: "network-get-interfaces$", Times: 2})
	sim.Inject(pvesim.Fault{Path: "network-get-interfaces$", Times: 1, Before: func() {
		report("192.0.2.10/32", "fe80::21/64", "192.0.2.21/24", "2001:db8::21/64")
	}})
	n := single(nics(spec.Network{MAC: "BC:24:11:00:00:21", IPv6Address: "auto"}), waitFor(spec.WaitAddress))
	s.Apply(n)
	expect.Equal(t, "the addresses", addresses(), "192.0.2.21 2001:db8::21")

	report("192.0.2.9/24", "192.0.2.21/24")
	s.ExpectEmptyPlan(n)
	expect.Equal(t, "the addresses beside a new one", addresses(), "192.0.2.21 2001:db8::21")
	report("192.0.2.22/24")
	// A refresh gives the agent only a moment, so a slow machine may need another.
	await.For(t, "the new lease", func() bool {
		s.ExpectEmptyPlan(n)
		return addresses() == "192.0.2.22 2001:db8::21"
	})
}

func TestSeveralNICsGetTheirAddressesInEveryDelivery(t *testing.T) {
	sim, s := start(t, testenv.WithSSH())
	addressed := func(last string) edit {
		return nics(spec.Network{Address: "none", IPv6Address: "2001:db8::" + last + "/64", IPv6Gateway: "2001:db8::1"}, spec.Network{VLAN: 5, Address: "192.0.2." + last + "/24"})
	}
	script := userData("#!/bin/sh\n")
	all := []spec.Node{named("own", addressed("21")), named("disk", addressed("22"), script), named("snippet", addressed("23"), script, bySnippet)}
	s.Apply(all...)
	for name, last := range map[string]string{"own": "21", "disk": "22", "snippet": "23"} {
		n := s.Node(name)
		expect.Equal(t, name+"'s addresses", n.IPv4+" "+n.IPv6, "192.0.2."+last+" 2001:db8::"+last)
		guest, _ := sim.Guest(n.ID)
		expect.Contains(t, name+"'s network config", string(guest.NetworkConfig), "192.0.2."+last, "2001:db8::"+last, "2001:db8::1", "192.0.2.1")
		expect.Equal(t, name+"'s hostname", guest.Hostname, name)
	}
	s.ExpectEmptyPlan(all...)
}

var deaf = pvesim.GuestBehaviour{NoAgent: true, IgnoresShutdown: true}

func TestANodeWithAStaticAddressNeverAsksItsAgent(t *testing.T) {
	sim, s := start(t, testenv.WithTimeScale(0.02))
	sim.SetGuestBehaviour("n-1", deaf)
	for _, request := range sim.RequestsDuring(func() {
		s.Apply(single(static)).ExpectNoWarnings()
		s.ExpectEmptyPlan(single(static))
		s.Destroy()
	}) {
		expect.Lacks(t, "a request for a static node", request.Path, "agent")
	}
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestAMissingAgentStallsNothing(t *testing.T) {
	sim, s := start(t, testenv.WithTimeScale(0.02))
	sim.SetGuestBehaviour("dhcp", deaf)
	sim.SetGuestBehaviour("strict", deaf)
	s.Patience = 100 * time.Millisecond
	s.Apply(named("dhcp")).ExpectWarning("The address of dhcp is not known yet", "no answer within 50ms", "qemu-guest-agent")

	// The timeout runs out once the agent has been asked, however long it takes to get there.
	expired, cancel := wait.WithTimeout(t.Context(), time.Millisecond, "timeouts.create")
	defer cancel()
	<-expired.Done()
	sim.Inject(pvesim.Fault{Path: "/120/agent/", Times: 1, Before: func() { s.Stop(context.Cause(expired)) }})
	s.TryApply(named("dhcp"), named("strict", vm120, waitFor(spec.WaitAgent))).
		ExpectError("strict never reported its agent", "timeouts.create", "qemu-guest-agent")

	// An agent call that never returns holds up no plan.
	never := make(chan struct{})
	defer close(never)
	sim.Inject(pvesim.Fault{Path: "/agent/", Hold: never})
	s.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestARefusedAgentCallIsNotTakenForASlowBoot(t *testing.T) {
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Path: "/agent/", Status: 403, Message: "Permission check failed (/vms/120, VM.GuestAgent.Audit|VM.GuestAgent.Unrestricted)"})
	s.TryApply(single(waitFor(spec.WaitAddress))).ExpectError("VM.GuestAgent.Audit")
}
