//go:build peers

package peers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/peers"
	"terraform-provider-pve/internal/test/testenv"
)

// One VM lies beside the template, and one is cloned to another host.
var fleet = peers.Fleet{
	Count: 2, Prefix: "n", FirstID: 120, Hosts: []string{"pve1", "pve2"},
	TemplateID: 9001, TemplateHost: "pve1", Storage: "ceph-vm", Pool: "k8s",
}

// eachPeer runs test for both peers on both releases, in a workspace that has the peer configured.
func eachPeer(t *testing.T, test func(t *testing.T, peer peers.Peer, sim *testenv.Sim, ws *testenv.Workspace)) {
	t.Parallel()
	for _, peer := range []peers.Peer{peers.BPG, peers.Telmate} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := peer.Install(dir); err != nil {
				t.Fatal(err)
			}
			testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
				sim := testenv.Start(t, release, testenv.WithWorld(func(w *pvesim.World) { w.Pools = []pvesim.Pool{{ID: fleet.Pool}} }))
				ws := sim.Workspace(t)
				ws.AddProvider(peers.LocalName, peer.Source, dir)
				ws.WriteFile("peer.tf", peer.Provider(sim.URL(), sim.AdminToken()))
				test(t, peer, sim, ws)
			})
		})
	}
}

func TestAPeerCreatesRefreshesAndDestroysClones(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer peers.Peer, sim *testenv.Sim, ws *testenv.Workspace) {
		volumes := sim.API.Volumes("pve1", fleet.Storage)
		ws.Write(peer.VMs(fleet)).Apply()
		for i, host := range fleet.Hosts {
			vm := sim.API.VM(fleet.FirstID + i)
			got := fmt.Sprintln(vm.Name, vm.Host, vm.Pool, vm.Status, vm.Config["cores"], vm.Config["memory"], vm.Option("scsi0", "size"), vm.Option("ipconfig0", "ip"))
			if want := fmt.Sprintf("n-%d %s k8s running 4 4096 20G 198.18.0.%d/16\n", i, host, 10+i); got != want {
				t.Errorf("VM %d is %swant %s", vm.ID, got, want)
			}
		}
		ws.ExpectEmptyPlan()
		ws.Destroy()
		if names, now := sim.API.VMNames(), sim.API.Volumes("pve1", fleet.Storage); len(names) > 0 || !slices.Equal(now, volumes) {
			t.Errorf("destroy left the VMs %v and the volumes %v", names, now)
		}
		for _, request := range sim.Requests() {
			if request.Status == http.StatusNotImplemented || request.Status == http.StatusBadRequest && !strings.Contains(request.Path, "/nextid") {
				t.Errorf("the simulator answered %s %s with %d", request.Method, request.Path, request.Status)
			}
		}
	})
}
