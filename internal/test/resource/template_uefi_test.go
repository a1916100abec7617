package resource

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAUEFITemplateFromAListOfChecksumsOutlastsItsPublishersNextRelease(t *testing.T) {
	sim, ws := start(t, testenv.WithTimeScale(0.05))
	file, before := testenv.QCOW2(3), holdings(sim)
	listOf := func(file []byte) []byte { return []byte(sum(file)[len("sha256:"):] + " *noble.img\n") }
	files := map[string][]byte{"/noble.img": file, "/SHA256SUMS": listOf(file)}
	images := serveImages(t, files)
	listed := images.image("/noble.img", images.URL+"/SHA256SUMS")
	const settings = "secure_boot = true\ntpm = true\nprepare = { proxy = { http = \"127.0.0.1:3128\" } }"
	config, node := template("t", "local-lvm", listed, settings), nodeOfTemplate("linked_clone = true")

	ws.Write(template("t", "local-lvm", images.image("/typo.img", images.URL+"/SHA256SUMS"))).Try("plan").ExpectError(`no entry for "typo.img"`, "noble.img")
	ws.Write(config + node).Apply()
	expect.Equal(t, "listed_checksum", ws.Resource(templateAddress).Get("listed_checksum").String(), sum(file))
	vm := sim.API.VMNamed("prod-w-1")
	expect.Equal(t, "the node's firmware", fmt.Sprintln(vm.Config["bios"], vm.Option("efidisk0", "pre-enrolled-keys"), vm.Option("tpmstate0", "version")), "ovmf 1 v2.0\n")
	other := reattach.Provider(t, sim.Workspace(t)).Write(config + importBlock(templateAddress, "t"))
	expect.Equal(t, "the writes of an import", len(sim.WritesDuring(func() { other.Apply() })), 0)

	files["/SHA256SUMS"] = listOf(testenv.QCOW2(4))
	requests := images.requests.Load()
	ws.ExpectEmptyPlan()
	expect.Equal(t, "the requests of a plan", images.requests.Load(), requests)
	literal := template("t", "local-lvm", images.image("/noble.img", sum(file)), settings)
	expect.Equal(t, "the writes from the list to its hash and back", len(sim.WritesDuring(func() {
		ws.Write(literal + node).Apply()
		ws.Write(config + node).Apply().ExpectWarning("names another image")
	})), 0)
	ws.Destroy()
	expectOnly(t, sim, before, nil)
}

func TestUEFITakesNoMorePrivilegesThanBIOS(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithBareToken(), testenv.WithTimeScale(0.05))
	ws := sim.Workspace(t)
	ws.Env["PVE_API_TOKEN"] = sim.Token(testenv.BareToken)
	ws.WriteFile("disk.img", string(testenv.QCOW2(3)))
	config := func(firmware string) string {
		return template("t", "local-lvm", `path = "disk.img"`, "prepare = {}", firmware)
	}
	ws.Write(config("")).ApplyPastingGrants(sim)
	ws.Write(config("secure_boot = true\ntpm = true")).Apply()
	for _, id := range templateCopies(t, ws) {
		expect.Equal(t, "a copy's TPM", sim.API.VM(id).Option("tpmstate0", "version"), "v2.0")
	}
}
