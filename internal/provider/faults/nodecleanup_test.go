package faults

import (
	"fmt"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/kubeenv"
)

const otherProvidersUUID = "0b9c6a52-3d1e-4f7a-8c24-5e6f70819a2b"

// withKubernetes gives each run of a scenario a real cluster, whose Nodes join the inventory.
func withKubernetes(s scenario) scenario {
	var clusters sync.Map
	world := s.world
	s.world = func(t *testing.T) []testenv.Option {
		k := kubeenv.Start(t)
		clusters.Store(t, k)
		return append(world(t), testenv.WithKubernetes(k))
	}
	cluster := func(r *rig) *kubeenv.Cluster {
		k, _ := clusters.Load(r.t)
		return k.(*kubeenv.Cluster)
	}
	s.arrange = func(r *rig) {
		for _, name := range r.sim.API.VMNames() {
			cluster(r).AwaitReady(name)
		}
	}
	s.observe = func(r *rig) (lines []string) {
		for _, name := range cluster(r).NodeNames() {
			lines = append(lines, fmt.Sprintf("Node %s: cordoned=%t", name, cluster(r).Node(name).Spec.Unschedulable))
		}
		return lines
	}
	return s
}

var _ = register(withKubernetes(scenario{
	name: "node-cleanup", resource: "pve_kubernetes_node_cleanup",
	world: func(*testing.T) []testenv.Option {
		return []testenv.Option{testenv.WithWorld(func(w *pvesim.World) {
			w.VMs = append(w.VMs, pvesim.VM{ID: 500, Host: "pve3", Running: true, Config: map[string]string{
				"name": "w-1", "smbios1": "uuid=" + otherProvidersUUID, "scsi0": "ceph-vm:vm-500-disk-0,size=4G",
			}})
		})}
	},
	steps: []step{
		// Creating and updating it write nothing.
		{name: "create", given: true, config: `resource "pve_kubernetes_node_cleanup" "one" {
node_name = "w-1"
vm_id     = 500
vm_uuid   = "` + otherProvidersUUID + `"
}`},
		{name: "delete"},
	},
}))

var _ = register(withKubernetes(nodeScenario(scenario{name: "node-retire", steps: []step{
	{name: "create", given: true, config: nodeVM(onCeph, onPVE2, `wait_for = "node"`)},
	{name: "delete"},
}})))
