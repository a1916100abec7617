//go:build peers

package peers_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/peers"
	"terraform-provider-pve/internal/test/testenv"
)

// ours allows every kind of rollout, so that nothing but the absence of a difference spares the VMs.
var ours = fmt.Sprintf(`resource "pve_k8s_node_vm" "node" {
  count      = %d
  cluster    = "test"
  name       = %s
  template   = "ubuntu-shared"
  storage    = %q
  pool       = %q
  cores      = %d
  memory_mib = %d
  disk_gib   = %d
  networks   = [{ bridge = "vmbr0", address = %s, gateway = %q }]
  rollout    = { reboot = true, rebuild = true, replace = true }
}
`, fleet.Count, fleet.NameHCL(), fleet.Storage, fleet.Pool, peers.Cores, peers.MemoryMiB, peers.DiskGiB, peers.AddressHCL, peers.Gateway)

func TestRunningVMsAreTakenOverByAMovedBlock(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer peers.Peer, sim *testenv.Sim, ws *testenv.Workspace) {
		takeOver(t, peer, sim, ws, fmt.Sprintf("moved {\nfrom = %s\nto = pve_k8s_node_vm.node\n}\n", peer.Address()))
	})
}

func TestRunningVMsAreTakenOverByRemovedAndImportBlocks(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer peers.Peer, sim *testenv.Sim, ws *testenv.Workspace) {
		blocks := fmt.Sprintf("removed {\nfrom = %s\nlifecycle {\ndestroy = false\n}\n}\n", peer.Address())
		for i := range fleet.Count {
			blocks += fmt.Sprintf("import {\nto = pve_k8s_node_vm.node[%d]\nid = \"%d\"\n}\n", i, fleet.FirstID+i)
		}
		takeOver(t, peer, sim, ws, blocks)
	})
}

func takeOver(t *testing.T, peer peers.Peer, sim *testenv.Sim, ws *testenv.Workspace, blocks string) {
	// The CLIs move state between providers each in their own code, so each gets a release.
	if strings.HasSuffix(t.Name(), "pve8") {
		ws.Using(testenv.Terraform)
	}
	ws.Write(peer.VMs(fleet)).Apply()
	var claims []string
	boots := map[int]string{}
	for _, vm := range sim.API.VMs() {
		_, volume := sim.API.AttachCSIVolume(vm.ID, fleet.Storage)
		guest, _ := sim.Guest(vm.ID)
		claims, boots[vm.ID] = append(claims, volume), fmt.Sprint(guest.BootID)
	}
	before, volumes := sim.API.VMs(), sim.API.Volumes("pve1", fleet.Storage)

	for _, write := range sim.WritesDuring(func() { ws.Write(ours + blocks).Apply() }) {
		if write.Method != http.MethodPut || !strings.HasSuffix(write.Path, "/config") {
			t.Errorf("taking over sent %s %s", write.Method, write.Path)
		}
	}
	for _, was := range before {
		vm := sim.API.VM(was.ID)
		if !strings.Contains(vm.Config["description"], "cluster=test") {
			t.Errorf("%s has no ownership mark: %q", vm.Name, vm.Config["description"])
		}
		was.Config["description"], was.Config["digest"] = vm.Config["description"], vm.Config["digest"]
		if guest, _ := sim.Guest(vm.ID); vm.Status != "running" || fmt.Sprint(guest.BootID) != boots[vm.ID] {
			t.Errorf("%s was stopped or restarted", vm.Name)
		}
		if !maps.Equal(vm.Config, was.Config) || vm.Host != was.Host || vm.Pool != was.Pool {
			t.Errorf("%s changed from %v to %v", vm.Name, was, vm)
		}
	}
	if now := sim.API.Volumes("pve1", fleet.Storage); !slices.Equal(now, volumes) {
		t.Errorf("the volumes changed from %v to %v", volumes, now)
	}

	ws.WriteFile("peer.tf", "")
	ws.Write(ours).ExpectEmptyPlan()
	ws.Destroy()
	left := sim.API.Volumes("pve1", fleet.Storage)
	if len(sim.API.VMs()) > 0 || slices.ContainsFunc(claims, func(volume string) bool { return !slices.Contains(left, volume) }) {
		t.Errorf("destroy left the VMs %v, and of the CSI volumes %v only those in %v", sim.API.VMNames(), claims, left)
	}
}
