package template_test

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// withListedPrivileges adds tf@pve!ci, which has what the guide lists, on its own pool alone.
func withListedPrivileges(w *pvesim.World) {
	w.Pools, w.Roles = []pvesim.Pool{{ID: "k8s"}}, map[string][]string{}
	w.Users = append(w.Users, pvesim.User{ID: "tf@pve", Tokens: []pvesim.Token{{Name: "ci"}}})
	for path, jobs := range map[string][]permission.Job{
		"/pool/k8s":          {permission.BuildTemplate, permission.CopyTemplate, permission.PrepareTemplate},
		"/storage/local-lvm": {permission.StoreTemplate}, "/storage/local": {permission.StoreImage},
		"/nodes/pve1": {permission.DownloadImage}, "/sdn/zones/localnetwork/vmbr0": {permission.BridgeTemplate},
	} {
		role := "On" + strings.ReplaceAll(path, "/", "-")
		for _, job := range jobs {
			for _, privilege := range job.Privileges {
				w.Roles[role] = append(w.Roles[role], strings.Split(privilege, "|")[0])
			}
		}
		w.ACL = append(w.ACL, pvesim.ACLEntry{Path: path, Subject: "tf@pve", Role: role})
	}
}

func TestPreparationBootsOnceWithTheListedPrivileges(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t, testenv.WithWorld(withListedPrivileges)), serve(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	before := holdings(sim)
	config := resource("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))), `pool = "k8s"`, "disk_gib = 8", "vm_id_range = { from = 9000, to = 9010 }",
		`prepare = { user_data = "#cloud-config\npackages: [jq]", revision = "1", address = "10.20.0.9/24", dns = ["10.20.0.1"] }`)
	ws := sim.Workspace(t).Write(config)
	ws.Env["PVE_API_TOKEN"] = sim.Token("tf@pve!ci")
	booted := make(chan guest.VM, 3)
	sim.Inject(pvesim.Fault{Path: `/status/shutdown$`, Before: func() {
		vm, _ := sim.Guest(9003)
		booted <- vm
	}})
	ws.Apply().ExpectWarning("is left on pve1", "Datastore.Allocate")
	expect.Equal(t, "the number of boots", len(booted), 1)
	vm := <-booted
	expect.Equal(t, "the user data", string(vm.UserData), "#cloud-config\npackages: [jq]\n")
	expect.Equal(t, "the guest's address", vm.Addresses[0].String(), "10.20.0.9")
	for _, volume := range slices.DeleteFunc(sim.API.Volumes("pve1", "local"), func(v string) bool { return slices.Contains(before, v) }) {
		sim.API.Do("DELETE", "/nodes/pve1/storage/local/content/"+strings.ReplaceAll(volume, "/", "%2F"))
	}
	ids := copies(t, ws, address)
	expectOnly(t, sim, before, ids)
	last := sim.API.VM(ids["pve3"])
	expect.Equal(t, "the last copy", strings.Join([]string{last.Pool, last.Config["agent"], last.Option("scsi0", "size"), last.Config["virtio15"]}, " "), "k8s 1 8G ")

	ws.Write(strings.Replace(config, "[jq]", "[jq, yq]", 1))
	expect.Equal(t, "the ref under one revision", ws.Plan().Change(address).After.Get("ref").String(), ws.Resource(address).Get("ref").String())
	sim.API.Do("DELETE", "/access/roles/On-nodes-pve1")
	ws.Write(strings.Replace(config, `"1"`, `"2"`, 1)).Try("plan").ExpectError("Sys.AccessNetwork")
}

func TestFailedPreparationIsAnErrorAndNoTemplate(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithTimeScale(0.05))
	before := holdings(sim)
	sim.SetGuestBehaviour("hangs", pvesim.GuestBehaviour{NeverBoots: true})
	sim.SetGuestBehaviour("quits", pvesim.GuestBehaviour{NoAgent: true})
	sim.SetGuestBehaviour("offline", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{
		Failure: "Cannot install qemu-guest-agent.", BeforeAgent: true, Log: []string{"E: Unable to locate package"},
	}})
	sim.Inject(pvesim.Fault{Path: `/700/agent/`, Before: func() { sim.PowerOffGuest(700) }})
	const disk, failing = `path = "disk"`, `user_data = "#!/bin/sh\nexit 3"`
	// A later VM that drew one of their ids would be listed under their name for ten seconds.
	const failsID, hangsID = "vm_id_range = { from = 701, to = 701 }", "vm_id_range = { from = 702, to = 702 }"
	ws := sim.Workspace(t).Write(resource("fails", "ceph-vm", disk, "prepare = { "+failing+" }", failsID) +
		resource("hangs", "ceph-vm", disk, `prepare = { timeout = "1s" }`, hangsID) +
		resource("offline", "ceph-vm", disk, "prepare = {}", "vm_id_range = { from = 703, to = 703 }") +
		resource("quits", "ceph-vm", disk, "prepare = {}", "vm_id_range = { from = 700, to = 700 }"))
	ws.WriteFile("disk", string(testenv.QCOW2(3)))
	ws.Try("apply").ExpectError("of fails failed", "scripts-user").ExpectError("of hangs failed", "prepare.timeout").ExpectError("of quits failed", "powered off").
		ExpectError("of offline failed", "VM 703 on pve", "Cannot install qemu-guest-agent", "E: Unable to locate package")
	expectOnly(t, sim, before, nil)

	ws.Write(resource("t", "ceph-vm", disk, "prepare = { keep_on_failure = true, "+failing+" }")).Try("apply").ExpectError("It is kept")
	expect.Equal(t, "the kept VM", sim.API.VMNamed("t").Status, "running")
	ws.Write(resource("t", "ceph-vm", disk, "prepare = {}")).Apply()
	expectOnly(t, sim, before, copies(t, ws, address))
}
