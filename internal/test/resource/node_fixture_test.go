package resource

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
)

const (
	one      = "pve_k8s_node_vm.one"
	shared   = `template = "ubuntu-shared"`
	local    = `template = "ubuntu-cloudinit"`
	static   = `networks = [{ bridge = "vmbr0", address = "192.0.2.21/24", gateway = "192.0.2.1" }]`
	noWait   = `wait_for = "running"`
	resolver = `dns = { servers = ["192.0.2.53"] }`
)

var updated = map[string]string{one: "update"}

// single is the node n-1, with more lines of configuration.
func single(lines ...string) string {
	return block("pve_k8s_node_vm", "one", append(lines, `cluster = "test"`, `name = "n-1"`)...)
}

// group is count nodes named LABEL-0 and up.
func group(label string, count int, lines ...string) string {
	return block("pve_k8s_node_vm", label, append(lines, fmt.Sprint("count = ", count), `cluster = "test"`, `name = "`+label+`-${count.index}"`)...)
}

// hostsOf returns the sorted hosts of the VMs whose names have a prefix.
func hostsOf(sim *testenv.Sim, prefix string) []string {
	var hosts []string
	for _, vm := range sim.API.VMs() {
		if strings.HasPrefix(vm.Name, prefix) {
			hosts = append(hosts, vm.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// leftovers returns every volume and file that is neither a template's nor the CSI driver's.
func leftovers(sim *testenv.Sim) []string {
	var volumes []string
	for _, host := range []string{"pve1", "pve2", "pve3"} {
		for _, storage := range []string{"local", "local-lvm", "ceph-vm"} {
			volumes = append(volumes, sim.API.Volumes(host, storage)...)
		}
	}
	return slices.DeleteFunc(volumes, func(v string) bool {
		return strings.Contains(v, ":base-90") && !strings.Contains(v, "/") || strings.Contains(v, ":vm-90") || strings.Contains(v, ":vm-9999-")
	})
}

func guestOf(sim *testenv.Sim, name string) (meta, user, vendor string) {
	guest, _ := sim.Guest(sim.API.VMNamed(name).ID)
	return string(guest.MetaData), string(guest.UserData), string(guest.VendorData)
}

func pendingOf(ws *testenv.Workspace, address string) string {
	var names []string
	_ = ws.Resource(address).Get("pending_changes").Decode(&names)
	return strings.Join(names, ",")
}
