package template_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func withChains(w *pvesim.World) {
	images, chain := []string{"images"}, map[string]string{"snapshot-as-volume-chain": "1"}
	w.Storages = append(w.Storages,
		pvesim.Storage{ID: "san", Type: "lvm", Shared: true, Content: images, Settings: chain},
		pvesim.Storage{ID: "plain", Type: "lvm", Shared: true, Content: images},
		pvesim.Storage{ID: "raid", Type: "lvm", Content: images, Settings: chain},
		pvesim.Storage{ID: "nas", Type: "nfs", Content: images},
		pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: images, Hosts: []string{"pve3"}})
}

func TestNodesOnVolumeChainsAndFilesCanTakeSnapshots(t *testing.T) {
	t.Parallel()
	raw := make([]byte, 4<<20)
	sim, images := testenv.Start(t, testenv.WithWorld(withChains)), serve(t, map[string][]byte{"/raw.img": raw, "/noble.img": testenv.QCOW2(3)})
	config := resource("san", "san", images.image("/raw.img", sum(raw))) + resource("plain", "plain", images.image("/raw.img", sum(raw))) +
		resource("raid", "raid", images.image("/noble.img", sum(testenv.QCOW2(3))), `hosts = ["pve1", "pve3"]`)
	nodes := map[string]string{
		"san": "pve_k8s_template.san.ref", "plain": "pve_k8s_template.plain.ref", "raid": "pve_k8s_template.raid.ref",
		"nas": `"ubuntu-shared"`, "files": `"ubuntu-shared"`,
	}
	for storage, template := range nodes {
		config += fmt.Sprintf(`resource "pve_k8s_node_vm" %q {
			cluster    = "prod"
			name       = "on-%[1]s"
			storage    = %[1]q
			template   = %s
			hosts      = ["pve3"]
			wait_for   = "running"
			data_disks = { logs = { size_gib = 1 } }
			cloud_init = { user_data = "#cloud-config\nruncmd: [first]\n" }
			rollout    = { rebuild = true }
		}`+"\n", storage, template)
	}
	ws := sim.Workspace(t)
	for _, command := range []string{"first", "rebuilt"} {
		ws.Write(strings.ReplaceAll(config, "[first]", "["+command+"]")).Apply()
		for storage := range nodes {
			vm := sim.API.VMNamed("on-" + storage)
			guest, _ := sim.Guest(vm.ID)
			expect.Contains(t, vm.Name+"'s user data", string(guest.UserData), command)
			path := fmt.Sprintf("/nodes/%s/qemu/%d/snapshot", vm.Host, vm.ID)
			if err := sim.API.TryTask("POST", path, "snapname=probe"); (err != nil) != (storage == "plain") {
				t.Fatalf("a snapshot of %v: %v", vm.Config, err)
			} else if err == nil {
				sim.API.Do("DELETE", path+"/probe")
			}
		}
	}
	ws.Write(config+strings.ReplaceAll(node(`hosts = ["pve2"]`), ".t.", ".raid.")).Try("plan").
		ExpectError("off local LVM", "a copy of the template on pve2")
}
