package nodevm_test

import (
	"fmt"
	"maps"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAStorageThatNoMigrationReachesIsRefusedAtPlan(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages,
			pvesim.Storage{ID: "tank", Type: "zfspool", Content: []string{"images"}, Hosts: []string{"pve3"}},
			pvesim.Storage{ID: "nvme", Type: "lvmthin", Content: []string{"images"}, Hosts: []string{"pve3"}},
			pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: []string{"images"}})
	}), withTemplate(9010, "pve1", "file", map[string]string{"scsi0": "files:9010/base-9010-disk-0.qcow2,size=1G"}),
		withTemplate(9011, "pve3", "near", map[string]string{"scsi0": "local-lvm:base-9011-disk-0,size=1G"}))
	ws.Write(group("a", 1, local, `storage = "tank"`)+group("b", 1, `template = "file"`, `storage = "nvme"`)).Try("plan").
		ExpectError("from lvmthin storage to zfspool", "a copy of the template on pve3").ExpectError("from dir storage to lvmthin")
	ws.Write(group("a", 1, shared, noWait, `storage = "tank"`) + group("b", 1, `template = "near"`, noWait, `storage = "tank"`)).Apply()
	for _, name := range []string{"a-0", "b-0"} {
		expect.Contains(t, name+"'s disk", sim.API.VMNamed(name).Config["scsi0"], "tank:")
	}
}

func TestACustomCPUModelNeedsItsPrivilegeAtPlan(t *testing.T) {
	for release, needed := range map[int]grants{
		8: grants{}.add("/nodes", permission.SeeCPUModels),
		9: grants{}.add("/mapping/cpu/fleet", permission.UseCPUModel),
	} {
		t.Run(fmt.Sprint("pve", release), func(t *testing.T) {
			all := grants{}.
				add("/vms", permission.CloneTemplate, permission.CreateVM, permission.PowerVM, permission.SetCPU, permission.SetNICs, permission.MigrateVM).
				add("/storage", permission.AllocateDisks).add("/sdn/zones/localnetwork", permission.UseBridge)
			maps.Copy(all, needed)
			sim, ws := start(t, testenv.WithRelease(release), all.option())
			ws.Env["PVE_API_TOKEN"], ws.Env["PVE_REGION"] = sim.Token("tf@pve!ci"), "lab"
			ws.Write(single(shared, noWait, `cpu_type = "custom-fleet"`))
			expectEachNeeded(sim, ws, all, needed)
			ws.Apply()
			expect.Equal(t, "the CPU", sim.API.VMNamed("n-1").Config["cpu"], "custom-fleet")

			// Proxmox asks for the same.
			vm := sim.API.VMNamed("n-1")
			for path, privileges := range needed {
				setRole(sim, path, []string{"Pool.Audit"})
				err := sim.API.As(sim.Token("tf@pve!ci")).Try(nil, "PUT", fmt.Sprintf("/nodes/%s/qemu/%d/config", vm.Host, vm.ID), "cpu=custom-other")
				expect.Contains(t, "the refusal", fmt.Sprint(err), "Permission check failed", privileges[0])
			}
		})
	}
}
