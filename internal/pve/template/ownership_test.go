package template_test

import (
	"context"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestWritesKeepAConcurrentEditAndSpareAVMThatTookTheID(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	s, source := newState(t, sim), fromFile(t)
	rename := func(name string) *inprocess.Result {
		return s.apply(template.Spec{Name: name, Storage: "ceph-vm", Image: source})
	}
	rename("one").ExpectSuccess()
	vm := sim.API.VM(s.IDs["pve1"])
	// Between the provider's read and its write, the VM is edited.
	beforeWrite := func(settings ...string) {
		sim.Inject(pvesim.Fault{Method: "PUT", Path: "/config$", Times: 1, Before: func() {
			expect.NoError(t, sim.API.TryTask("POST", vm.Path()+"/config", settings...))
		}})
	}

	beforeWrite("description=A note.\n\n" + vm.Config["description"])
	rename("two").ExpectSuccess()
	expect.Equal(t, "the note is kept", strings.HasPrefix(sim.API.VM(vm.ID).Config["description"], "A note."), true)

	beforeWrite("smbios1=uuid=11111111-2222-4333-8444-555555555555", "name=theirs")
	rename("three").ExpectError("is no longer the template's")
	expect.Equal(t, "the other VM's name", sim.API.VM(vm.ID).Config["name"], "theirs")
}

func TestACopyWithoutAUUIDIsStillToldFromAVMThatTookItsID(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	s, source := newState(t, sim), fromFile(t)
	s.apply(template.Spec{Name: "one", Storage: "ceph-vm", Image: source}).ExpectSuccess()
	vm := sim.API.VM(s.IDs["pve1"])
	sim.API.Configure(vm.ID, "delete=smbios1")
	sim.Inject(pvesim.Fault{Method: "PUT", Path: "/config$", Times: 1, Before: func() {
		expect.NoError(t, sim.API.TryTask("POST", vm.Path()+"/config", "smbios1=uuid=11111111-2222-4333-8444-555555555555", "name=theirs"))
	}})

	s.apply(template.Spec{Name: "two", Storage: "ceph-vm", Image: source}).ExpectError("is no longer the template's")
	expect.Equal(t, "the other VM's name", sim.API.VM(vm.ID).Config["name"], "theirs")
}

func TestAKilledBuildLeavesNoTwinAndAFinishedOneIsNotTakenOver(t *testing.T) {
	t.Parallel()
	sim, file := testenv.Start(t), testenv.QCOW2(3)
	before, s := holdings(sim), newState(t, sim)
	spec := template.Spec{Name: "t", Storage: "local-lvm", Image: fromURL(t, serve(t, map[string][]byte{"/noble.img": file})+"/noble.img", sum(file))}
	for _, path := range []string{`/template$`, `/migrate$`} {
		inprocess.KillAt(t, sim, pvesim.Fault{Method: "POST", Path: path, Status: 500}, func(ctx context.Context) { _ = newState(t, sim).planAndApply(ctx, spec) })
	}
	s.apply(spec).ExpectSuccess()
	expect.Equal(t, "the number of copies", len(s.IDs), 3)
	expectOnly(t, sim, before, s.IDs)
	newState(t, sim).apply(spec).ExpectError("already exists", `id = "t"`)
}
