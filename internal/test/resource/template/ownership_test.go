package template_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestWritesKeepAConcurrentEditAndSpareAVMThatTookTheID(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := sim.Workspace(t)
	ws.WriteFile("image.qcow2", string(testenv.QCOW2(1)))
	named := func(name string) *testenv.Workspace {
		return ws.Write(strings.Replace(resource("t", "ceph-vm", `path = "image.qcow2"`), `name = "t"`, `name = "`+name+`"`, 1))
	}
	named("one").Apply()
	vm := sim.API.VM(slices.Collect(maps.Values(copies(t, ws, address)))[0])
	// Between the provider's read and its write, the notes are edited.
	beforeWrite := func(settings ...string) {
		var once sync.Once
		sim.Inject(pvesim.Fault{Method: "PUT", Path: "/config$", Times: 1, Before: func() {
			once.Do(func() { expect.NoError(t, sim.API.TryTask("POST", vm.Path()+"/config", settings...)) })
		}})
	}

	beforeWrite("description=A note.\n\n" + vm.Config["description"])
	named("two").Apply()
	expect.Equal(t, "the note is kept", strings.HasPrefix(sim.API.VM(vm.ID).Config["description"], "A note."), true)

	beforeWrite("smbios1=uuid=11111111-2222-4333-8444-555555555555", "name=theirs")
	named("three").Try("apply").ExpectError("is no longer the template's")
	expect.Equal(t, "the other VM's name", sim.API.VM(vm.ID).Config["name"], "theirs")
}
