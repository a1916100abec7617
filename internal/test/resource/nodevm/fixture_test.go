package nodevm_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

const (
	one       = "pve_k8s_node_vm.one"
	shared    = `template = "ubuntu-shared"`
	local     = `template = "ubuntu-cloudinit"`
	static    = `networks = [{ bridge = "vmbr0", address = "192.0.2.21/24", gateway = "192.0.2.1" }]`
	noWait    = `wait_for = "running"`
	publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGm4dL0Yt7xjZ0l5vV0mXk9nQ2pR8sT1uW3yA6bC9dEf"
)

// single is the node n-1, with more lines of configuration.
func single(lines ...string) string {
	return "resource \"pve_k8s_node_vm\" \"one\" {\ncluster = \"test\"\nname = \"n-1\"\n" + strings.Join(lines, "\n") + "\n}\n"
}

// group is count nodes named LABEL-0 and up.
func group(label string, count int, lines ...string) string {
	return fmt.Sprintf("resource \"pve_k8s_node_vm\" %q {\ncount = %d\ncluster = \"test\"\nname = \"%[1]s-${count.index}\"\n%[3]s\n}\n",
		label, count, strings.Join(lines, "\n"))
}

// start runs a simulator for a parallel test, and a workspace on it.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *testenv.Workspace) {
	t.Parallel()
	sim := testenv.Start(t, options...)
	return sim, sim.Workspace(t)
}

// withTemplate adds a template to the world.
func withTemplate(id int, host, name string, config map[string]string) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		config = maps.Clone(config)
		config["name"], config["template"] = name, "1"
		w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: host, Config: config})
	})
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
