package nodevm_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestThePrimaryAddressIsNeverAVIPOrTheCNIs(t *testing.T) {
	sim, ws := start(t)
	report := func(addresses ...string) {
		sim.SetGuestBehaviour("n-1", pvesim.GuestBehaviour{Interfaces: []pvesim.Interface{
			{Name: "lo", MAC: "00:00:00:00:00:00", Addresses: []string{"127.0.0.1/8"}},
			{Name: "cilium_host", MAC: "aa:bb:cc:00:00:01", Addresses: []string{"10.42.0.1/24", "fd00::1/64"}},
			{Name: "eth0", MAC: "bc:24:11:00:00:21", Addresses: addresses},
		}})
	}
	addresses := func() string {
		return ws.Resource(one).Get("ipv4_address").String() + " " + ws.Resource(one).Get("ipv6_address").String()
	}
	const network = `networks = [{ mac_address = "BC:24:11:00:00:21", ipv6_address = "auto" }]`
	report("fe80::21/64")
	sim.Inject(pvesim.Fault{Path: "network-get-interfaces$", Times: 1, Status: 500, Message: "QEMU guest agent is not running"})
	looks := 0
	sim.Inject(pvesim.Fault{Path: "network-get-interfaces$", Times: 3, Before: func() {
		if looks++; looks == 3 {
			report("192.0.2.10/32", "fe80::21/64", "192.0.2.21/24", "2001:db8::21/64")
		}
	}})
	ws.Write(single(shared, network, `wait_for = "address"`)).Apply()
	expect.Equal(t, "the addresses", addresses(), "192.0.2.21 2001:db8::21")

	report("192.0.2.9/24", "192.0.2.21/24")
	plan := ws.Write(single(shared, network, `tags = ["a"]`)).Plan()
	expect.Equal(t, "the planned address", plan.Change(one).After.Get("ipv4_address").String(), "192.0.2.21")
	report("192.0.2.22/24")
	ws.Apply()
	expect.Equal(t, "the addresses", addresses(), "192.0.2.22 2001:db8::21")
}

func TestSeveralNICsGetTheirAddressesInEveryDelivery(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH())
	networks := func(last string) string {
		return `networks = [{ address = "none", ipv6_address = "2001:db8::` + last + `/64", ipv6_gateway = "2001:db8::1" }, { vlan = 5, address = "192.0.2.` + last + `/24" }]`
	}
	ws.Write(group("own", 1, shared, networks("21")) +
		group("disk", 1, shared, networks("22"), `cloud_init = { user_data = "#!/bin/sh\n" }`) +
		group("snippet", 1, shared, networks("23"), `cloud_init = { user_data = "#!/bin/sh\n", delivery = "snippet" }`)).Apply()
	for label, last := range map[string]string{"own": "21", "disk": "22", "snippet": "23"} {
		state := ws.Resource("pve_k8s_node_vm." + label + "[0]")
		expect.Equal(t, label+"'s addresses", state.Get("ipv4_address").String()+" "+state.Get("ipv6_address").String(), "192.0.2."+last+" 2001:db8::"+last)
		guest, _ := sim.Guest(state.Get("vm_id").Int())
		expect.Contains(t, label+"'s network config", string(guest.NetworkConfig), "192.0.2."+last, "2001:db8::"+last, "2001:db8::1", "192.0.2.1")
		expect.Equal(t, label+"'s hostname", guest.Hostname, label+"-0")
	}
	ws.ExpectEmptyPlan()
}

func TestAMissingAgentStallsNothing(t *testing.T) {
	sim, ws := start(t, testenv.WithTimeScale(0.02))
	deaf := pvesim.GuestBehaviour{NoAgent: true, IgnoresShutdown: true}
	for _, name := range []string{"dhcp-0", "strict-0"} {
		sim.SetGuestBehaviour(name, deaf)
	}
	// Each gives up after 21 s, the first at half its timeout. A busy machine has started both VMs by then.
	waiting := ws.Write(group("dhcp", 1, shared, `timeouts = { create = "42s" }`) +
		group("strict", 1, shared, `timeouts = { create = "21s" }`, `wait_for = "agent"`)).Start("apply")

	other := testenv.Start(t, testenv.WithTimeScale(0.02))
	other.SetGuestBehaviour("n-1", deaf)
	fixed := other.Workspace(t).Write(single(shared, static))
	for _, request := range other.RequestsDuring(func() {
		fixed.Apply().ExpectNoWarnings()
		fixed.ExpectEmptyPlan()
		fixed.Destroy()
	}) {
		expect.Lacks(t, "a request for a static node", request.Path, "agent")
	}
	expect.Same(t, "the static VMs", other.API.VMNames())

	waiting.Wait().
		ExpectWarning("The address of dhcp-0 is not known yet", "qemu-guest-agent").
		ExpectError("strict-0 never reported its agent", "timeouts.create", "qemu-guest-agent")

	// An agent call that never returns holds up no plan.
	never := make(chan struct{})
	defer close(never)
	sim.Inject(pvesim.Fault{Path: "/agent/", Hold: never})
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestARefusedAgentCallIsNotTakenForASlowBoot(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Path: "/agent/", Status: 403, Message: "Permission check failed (/vms/120, VM.GuestAgent.Audit|VM.GuestAgent.Unrestricted)"})
	ws.Write(single(shared, `wait_for = "address"`)).Try("apply").ExpectError("VM.GuestAgent.Audit")
}
