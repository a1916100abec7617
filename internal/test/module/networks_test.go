package module

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const externalNIC = `bridge = "vmbr0", cidr = "198.51.100.0/24", gateway = "198.51.100.1"`

// allowed lists who may reach a VM's port; "" is every port.
func allowed(sim *testenv.Sim, vm testenv.VM, port string) []string {
	var rules []struct{ Proto, Dport, Source string }
	sim.API.Get(&rules, fmt.Sprintf("/nodes/%s/qemu/%d/firewall/rules", vm.Host, vm.ID))
	var sources []string
	for _, rule := range rules {
		if rule.Dport == port && (port != "" || rule.Proto == "") {
			sources = append(sources, strings.Split(rule.Source, ",")...)
		}
	}
	slices.Sort(sources)
	return sources
}

func sdnObjects(sim *testenv.Sim, kind string) []string {
	var entries []map[string]testenv.Text
	sim.API.Get(&entries, "/cluster/sdn/"+kind+"s", "running=1")
	var names []string
	for _, entry := range entries {
		names = append(names, string(entry[kind]))
	}
	return names
}

func TestThePrivateNetworkExampleIsReachedOnlyThroughItsSecondNIC(t *testing.T) {
	t.Parallel()
	w := startBare(t, testenv.WithHosts(4, 256))
	before := inventory(w.Sim)
	w.ws.Env["TF_VAR_image_checksum"], w.ws.Env["TF_VAR_admin_cidrs"] = "overridden", `["203.0.113.0/24"]`
	w.ws.UseExample("private-network", override("cluster", w.loopback(), w.image(),
		"control_plane = { count = 1 }", "worker_pools = { general = { count = 1, address_block = 1 } }")).ApplyPastingGrants(w.Sim)

	expect.Same(t, "VNets", sdnObjects(w.Sim, "vnet"), "prod")
	controlPlane, worker := w.API.VMNamed("prod-cp-1"), w.API.VMNamed("prod-general-1")
	for address, vm := range map[string]testenv.VM{"10.20.0.11/24": controlPlane, "10.20.0.61/24": worker} {
		for key, parts := range map[string][]string{
			"net0": {"bridge=prod", "firewall=1"}, "net1": {"bridge=vmbr0", "tag=30", "firewall=1"},
		} {
			for _, part := range parts {
				expect.Equal(t, fmt.Sprintf("%s's %s (%s) has %s", vm.Name, key, vm.Config[key], part), slices.Contains(strings.Split(vm.Config[key], ","), part), true)
			}
		}
		for _, text := range []string{address, "10.20.0.1", "192.0.2.53", "169.254."} {
			expect.Equal(t, vm.Name+"'s network has "+text, strings.Contains(string(w.guest(vm.Name).NetworkConfig), text), true)
		}
		expect.Equal(t, vm.Name+" routes replies to the external gateway", strings.Contains(unpacked(w.guest(vm.Name).UserData), "198.51.100.1"), true)
		expect.Same(t, vm.Name+"'s own", allowed(w.Sim, vm, ""), "10.20.0.0/24", "10.244.0.0/16", "198.51.100.10")
		expect.Same(t, vm.Name+"'s HTTPS", allowed(w.Sim, vm, "443"), "")
		expect.Same(t, vm.Name+"'s MQTT", allowed(w.Sim, vm, "8883"), "192.0.2.0/24")
	}
	expect.Same(t, "the control plane's API", allowed(w.Sim, controlPlane, "6443"), "192.0.2.11-192.0.2.13", "203.0.113.0/24")
	expect.Same(t, "the worker's API", allowed(w.Sim, worker, "6443"))
	expect.Equal(t, "the worker joins at the external address", strings.Contains(unpacked(w.guest(worker.Name).UserData), "198.51.100.10:6443"), true)
	expect.Same(t, "VMs under HA", w.underHA(), "prod-cp-1")
	expect.Contains(t, "the CCM's configuration, which avoids the exit hosts", w.secret("kube-system", "proxmox-cloud-controller-manager", "config.yaml"), "https://192.0.2.14:8006/")
	var rules []struct{ Nodes string }
	w.API.Get(&rules, "/cluster/ha/rules")
	expect.Equal(t, fmt.Sprint("HA keeps off the host outside the zone: ", rules), len(rules) > 0 && !strings.Contains(fmt.Sprint(rules), "pve4"), true)

	w.ws.ExpectEmptyPlan()
	w.RunPrintedGrants(w.ws.Try("destroy").ExpectError("VM.Audit on /vms"))
	w.expectBareDestroy(before)
	expect.Same(t, "SDN after the destroy", append(sdnObjects(w.Sim, "vnet"), sdnObjects(w.Sim, "zone")...))
}
