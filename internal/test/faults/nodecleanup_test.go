package faults

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

const otherProvidersUUID = "0b9c6a52-3d1e-4f7a-8c24-5e6f70819a2b"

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
		{name: "delete", before: podOn("w-1"), check: podWasEvicted},
	},
}))

var _ = register(withKubernetes(nodeScenario(scenario{name: "node-retire", steps: []step{
	{name: "create", given: true, config: nodeVM(onCeph, onPVE2, `wait_for = "node"`)},
	{name: "delete", before: podOn("n-1"), check: podWasEvicted},
}})))

var _ = register(withKubernetes(nodeScenario(scenario{name: "node-roll", steps: []step{
	{name: "create", given: true, config: nodeVM(onCeph, onPVE2, bootsTwice, `wait_for = "node"`, `disk_gib = 10`)},
	{name: "update", before: podOn("n-1"), check: podWasEvicted, config: nodeVM(onCeph, onPVE2, bootsTwice, `wait_for = "node"`, `disk_gib = 20`)},
}})))
