package resource

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAPreparationBootsOnceWithTheListedPrivileges(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, withJobsOn(map[string][]permission.Job{
		"/pool/k8s":          {permission.BuildTemplate, permission.CopyTemplate, permission.PrepareTemplate},
		"/storage/local-lvm": {permission.StoreTemplate}, "/storage/local": {permission.StoreImage},
		"/nodes/pve1": {permission.DownloadImage}, "/sdn/zones/localnetwork/vmbr0": {permission.BridgeTemplate},
	}))
	images := serveImages(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	before := holdings(sim)
	config := template("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))), `pool = "k8s"`, "disk_gib = 8", "vm_id_range = { from = 9000, to = 9010 }",
		`prepare = { user_data = "#cloud-config\npackages: [jq]", revision = "1", address = "10.20.0.9/24", dns = ["10.20.0.1"] }`)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(config)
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
	ids := templateCopies(t, ws)
	expectOnly(t, sim, before, ids)
	last := sim.API.VM(ids["pve3"])
	expect.Equal(t, "the last copy", strings.Join([]string{last.Pool, last.Config["agent"], last.Option("scsi0", "size"), last.Config["virtio15"]}, " "), "k8s 1 8G ")

	ws.Write(strings.Replace(config, "[jq]", "[jq, yq]", 1))
	expect.Equal(t, "the ref under one revision", ws.Plan().Change(templateAddress).After.Get("ref").String(), ws.Resource(templateAddress).Get("ref").String())
	sim.API.Do("DELETE", "/access/roles/On-nodes-pve1")
	ws.Write(strings.Replace(config, `"1"`, `"2"`, 1)).Try("plan").ExpectError("Sys.AccessNetwork")
}

func TestThePreparationsSeedIsRememberedUntilItIsErased(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serveImages(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(template("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))),
		`hosts = ["pve2", "pve3"]`, `prepare = { user_data = "#cloud-config\npackages: [jq]" }`))
	mend := sim.RefuseErasing()
	ws.Apply().ExpectWarning("_seed.raw may be left on pve2")
	ws.Try("destroy").ExpectError("is kept until its cloud-init upload is erased")
	mend()

	sim.TakeDown("pve2")
	ws.Apply().ExpectWarning("_seed.raw may be left on pve2")
	expect.Equal(t, "the number of seeds", len(sim.SeedsOnHosts()), 1)
	sim.BringUp("pve2")
	ws.Apply()
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	ws.ExpectEmptyPlan()
}

func TestAFailedPreparationTakesItsTimeoutAndIsKeptIfAsked(t *testing.T) {
	sim, ws := start(t, testenv.WithTimeScale(0.05))
	sim.SetGuestBehaviour("hangs", pvesim.GuestBehaviour{NeverBoots: true})
	ws.WriteFile("disk", string(testenv.QCOW2(3)))
	// A later VM that drew a failed one's id would be listed under its name for ten seconds.
	ws.Write(template("hangs", "ceph-vm", `path = "disk"`, `prepare = { timeout = "100ms" }`, "vm_id_range = { from = 700, to = 700 }")+
		template("t", "ceph-vm", `path = "disk"`, `prepare = { keep_on_failure = true, user_data = "#!/bin/sh\nexit 3" }`)).Try("apply").
		ExpectError("of hangs failed", "prepare.timeout").ExpectError("of t failed", "It is kept")
	expect.Same(t, "the kept VMs", sim.API.VMNames(), "t")
}

func TestATemplateIsImportedWithoutAWrite(t *testing.T) {
	sim, ws := start(t)
	images := serveImages(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	config := template("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))))
	ws.Write(config).Apply()
	other := reattach.Provider(t, sim.Workspace(t)).Write(config + importBlock(templateAddress, "t"))
	expect.Equal(t, "the number of writes", len(sim.WritesDuring(func() { other.Apply() })), 0)
	expect.Equal(t, "the imported copies", fmt.Sprint(templateCopies(t, other)), fmt.Sprint(templateCopies(t, ws)))
}

func TestATemplatesBadInputSaysWhatToChange(t *testing.T) {
	_, ws := start(t)
	ws.Write(template("a", "ceph-vm", `url = "ftp://127.0.0.1/a"`) + template("b", "ceph-vm", `url = "https://127.0.0.1/a", checksum = "sha512:`+sum(nil)[7:]+`"`) +
		template("c", "ceph-vm", `path = "a.iso"`, "prepare = {}") + template("d", "ceph-vm", `path = "a"`, `prepare = { address = "10.0.0.1" }`))
	ws.Try("validate").ExpectError("URL is not valid").ExpectError("digits of sha256").ExpectError("ISO cannot be prepared").ExpectError("prepare.address")
	ws.Write(template("a", "local", `path = "a"`) + template("b", "ceph-vm", `path = "a"`, `hosts = ["pve9"]`) +
		template("c", "ceph-vm", `path = "a"`, `image_storage = "local-lvm"`))
	ws.Try("plan").ExpectError("one of: ceph-vm, local-lvm").ExpectError("Unknown host pve9").ExpectError("content type import", "one of: local")
}

func TestTheCommandForAStorageWithoutImportContentWorks(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithStockStorage())
	ws := reattach.Provider(t, sim.Workspace(t)).Write(`resource "pve_k8s_template" "a" {
		name    = "base"
		storage = "ceph-vm"
		image   = { url = "https://127.0.0.1/node.raw" }
	}`)
	sim.RunPrintedGrants(ws.Try("plan").ExpectError("pvesm set local --content backup,iso,vztmpl,import"))
	ws.Plan()
}
