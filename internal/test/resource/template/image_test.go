package template_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func packed(t *testing.T, plain []byte) []byte {
	var out bytes.Buffer
	packer, err := xz.NewWriter(&out)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := packer.Write(plain); err != nil || packer.Close() != nil {
		t.Fatal("packing failed: ", err)
	}
	return out.Bytes()
}

func TestEachKindOfImageGivesADiskOfItsRealSize(t *testing.T) {
	t.Parallel()
	raw := make([]byte, 4<<20)
	files := map[string][]byte{
		"/disk.img": raw, "/misnamed.raw": testenv.QCOW2(2), "/talos.raw.xz": packed(t, raw), "/unnamed": packed(t, testenv.QCOW2(6)), "/private.qcow2": testenv.QCOW2(7),
	}
	sim, images := testenv.Start(t), serve(t, files)
	before, config := holdings(sim), ""
	sizes := map[string]string{"disk.img": "4M", "misnamed.raw": "2G", "talos.raw.xz": "4M", "unnamed": "6G", "private.qcow2": "7G"}
	for name := range sizes {
		image := images.image("/"+name, sum(files["/"+name]))
		if name == "private.qcow2" {
			image = strings.Replace(images.image("/"+name+"?sig=hunter2", ""), "//", "//me:hunter2@", 1)
		}
		config += resource(strings.Split(name, ".")[0], "ceph-vm", image)
	}
	ws := sim.Workspace(t).Write(config)
	result := ws.Apply().ExpectWarning("private is not verified")
	all := map[string]int{}
	for name, size := range sizes {
		all[name] = copies(t, ws, "pve_k8s_template."+strings.Split(name, ".")[0])["pve1"]
		expect.Equal(t, "the disk of "+name, sim.API.VM(all[name]).Option("scsi0", "size"), size)
	}
	expectOnly(t, sim, before, all)
	expect.Equal(t, "whether the URL's secret got out", strings.Contains(fmt.Sprint(sim.Requests())+result.Warnings[0].Detail, "hunter2"), false)
}

func TestBadImagesAreNamedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serve(t, map[string][]byte{"/a.xz": packed(t, testenv.QCOW2(1)), "/login": []byte("<html>Sign in</html>")})
	before := holdings(sim)
	ws := sim.Workspace(t).Write(resource("inner", "ceph-vm", images.image("/a.xz", sum(testenv.QCOW2(1)))) +
		resource("page", "ceph-vm", images.image("/login", "")) + resource("gone", "ceph-vm", images.image("/gone.img", "")) +
		resource("ubuntu-shared", "ceph-vm", images.image("/a.xz", "")))
	ws.Try("apply").ExpectError(".inner", "before any unpacking").ExpectError(".page", "web page").
		ExpectError(".gone", "could not download").ExpectError("ubuntu-shared already exists", "left alone")
	expectOnly(t, sim, before, nil)

	ws.Write(resource("a", "ceph-vm", `url = "ftp://127.0.0.1/a"`) + resource("b", "ceph-vm", images.image("/a", "sha512:"+sum(nil)[7:])) +
		resource("c", "ceph-vm", `path = "a.iso"`, "prepare = {}") + resource("d", "ceph-vm", `path = "a"`, `prepare = { address = "10.0.0.1" }`))
	ws.Try("validate").ExpectError("URL is not valid").ExpectError("digits of sha256").ExpectError("ISO cannot be prepared").ExpectError("prepare.address")
	ws.Write(resource("a", "local", `path = "a"`) + resource("b", "ceph-vm", `path = "a"`, `hosts = ["pve9"]`) +
		resource("c", "ceph-vm", `path = "a"`, `image_storage = "local-lvm"`))
	ws.Try("plan").ExpectError("one of: ceph-vm, local-lvm").ExpectError("Unknown host pve9").ExpectError("content type import", "one of: local")
}

func TestBootISOGivesAnEmptyDiskAndStaysWhileAVMHasIt(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	before, config := holdings(sim), resource("t", "ceph-vm", `path = "talos.iso"`, `hosts = ["pve1", "pve2"]`)
	ws := sim.Workspace(t).Write(config + node(`hosts = ["pve2"]`))
	ws.WriteFile("talos.iso", strings.Repeat("\x00", 0x8001)+"CD001")
	ws.Apply()
	expect.Equal(t, "the number of copies, the ISO being local", len(copies(t, ws, address)), 2)
	vm := sim.API.VMNamed("prod-w-1")
	expect.Equal(t, "the node", fmt.Sprintln(vm.Status, vm.Option("scsi0", "size"), vm.Config["boot"], vm.Option("ide0", "media")), "running 10G order=scsi0;ide0 cdrom\n")

	if err := os.Remove(filepath.Join(ws.Dir, "talos.iso")); err != nil {
		t.Fatal(err)
	}
	ws.ExpectEmptyPlan()
	sim.API.Clone(copies(t, ws, address)["pve1"], 500, "by-hand", "full=1")
	ws.Try("destroy").ExpectError("is in use", "its ISO")
	// It goes between the listing and the look at its drives, as in a destroy of many things.
	sim.Inject(pvesim.Fault{Method: http.MethodGet, Path: "/qemu/500/(pending|config)", Times: 1, Before: func() { sim.API.DeleteVM(500) }})
	ws.Destroy()
	expectOnly(t, sim, before, nil)
}

func TestTheCommandForAStorageWithoutImportContentWorks(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithStockStorage())
	ws := sim.Workspace(t).Write(`resource "pve_k8s_template" "a" {
		name    = "base"
		storage = "ceph-vm"
		image   = { url = "https://127.0.0.1/node.raw" }
	}`)
	sim.RunPrintedGrants(ws.Try("plan").ExpectError("pvesm set local --content backup,iso,vztmpl,import"))
	ws.Plan()
}
