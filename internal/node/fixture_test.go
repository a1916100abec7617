package node_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
)

// localTemplate is on pve1's own storage.
const localTemplate = "ubuntu-cloudinit"

// An edit sets one attribute of a node.
type edit = func(*spec.Node)

// single is the node n-1.
func single(edits ...edit) spec.Node { return with(nodes.Worker("n-1"), edits...) }

// group is count nodes named LABEL-0 and up.
func group(label string, count int, edits ...edit) []spec.Node {
	return nodes.Copies(single(edits...), label, count)
}

// named is one node under a name of its own.
func named(name string, edits ...edit) spec.Node { return with(nodes.Worker(name), edits...) }

func with(n spec.Node, edits ...edit) spec.Node {
	for _, edit := range edits {
		edit(&n)
	}
	return n
}

func static(n *spec.Node) {
	n.Networks = []spec.Network{{Bridge: "vmbr0", Address: "192.0.2.21/24", Gateway: "192.0.2.1"}}
}

func vm120(n *spec.Node)  { n.ID = 120 }
func noWait(n *spec.Node) { n.WaitFor = spec.WaitRunning }
func linked(n *spec.Node) { n.LinkedClone = true }

func from(template string) edit       { return func(n *spec.Node) { n.Template = template } }
func on(hosts ...string) edit         { return func(n *spec.Node) { n.Hosts = hosts } }
func storage(name string) edit        { return func(n *spec.Node) { n.Storage = name } }
func inPool(name string) edit         { return func(n *spec.Node) { n.Pool = name } }
func memoryMiB(size int) edit         { return func(n *spec.Node) { n.MemoryMiB = size } }
func diskGiB(size float64) edit       { return func(n *spec.Node) { n.DiskMiB = spec.MiB(size) } }
func waitFor(what spec.WaitFor) edit  { return func(n *spec.Node) { n.WaitFor = what } }
func nics(cards ...spec.Network) edit { return func(n *spec.Node) { n.Networks = slices.Clone(cards) } }

func userData(text string) edit {
	return func(n *spec.Node) {
		n.CloudInit.UserData = spec.Document{Attribute: "cloud_init.user_data", Text: text}
	}
}

func bySnippet(n *spec.Node) { n.CloudInit.Delivery = spec.BySnippet }
func resolver(n *spec.Node)  { n.DNS = &spec.DNS{Servers: []string{"192.0.2.53"}} }
func reboots(n *spec.Node)   { n.Rollout.Reboot, n.Rollout.MaxUnavailable = true, 1 }
func rebuilds(n *spec.Node)  { n.Rollout.Rebuild, n.Rollout.MaxUnavailable = true, 1 }

// start runs a simulator for a parallel test, and an empty state on it.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *nodes.State) {
	t.Parallel()
	sim := testenv.Start(t, options...)
	return sim, nodes.NewState(t, sim)
}

// onEachRelease runs a parallel test on Proxmox 8 and 9.
func onEachRelease(t *testing.T, test func(*testing.T, *testenv.Sim, *nodes.State), options ...testenv.Option) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, append(slices.Clone(options), release)...)
		test(t, sim, nodes.NewState(t, sim))
	})
}

// withGuest adds someone else's VM.
func withGuest(id int, host string, memoryGiB int) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: host, Config: map[string]string{"name": "other", "memory": fmt.Sprint(memoryGiB * 1024)}})
	})
}

func guestOf(sim *testenv.Sim, name string) (meta, user, vendor string) {
	guest, _ := sim.Guest(sim.API.VMNamed(name).ID)
	return string(guest.MetaData), string(guest.UserData), string(guest.VendorData)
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
