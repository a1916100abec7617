package template_test

import (
	"cmp"
	"testing"
	"time"

	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAFailedPreparationIsAnErrorAndNoTemplate(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithTimeScale(0.05))
	before := holdings(sim)
	sim.SetGuestBehaviour("hangs", pvesim.GuestBehaviour{NeverBoots: true})
	sim.SetGuestBehaviour("quits", pvesim.GuestBehaviour{NoAgent: true})
	sim.SetGuestBehaviour("offline", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{
		Failure: "Cannot install qemu-guest-agent.", BeforeAgent: true, Log: []string{"E: Unable to locate package"},
	}})
	sim.Inject(pvesim.Fault{Path: `/700/agent/`, Before: func() { sim.PowerOffGuest(700) }})
	s, source := newState(t, sim), fromFile(t)
	// Each has its own id: a later VM that drew it would be listed under the earlier name for ten seconds.
	prepare := func(name string, id int, preparation template.Preparation) *inprocess.Result {
		preparation.Timeout = cmp.Or(preparation.Timeout, 30*time.Minute)
		return s.apply(template.Spec{Name: name, Storage: "ceph-vm", Image: source, IDRange: &placement.IDRange{From: id, To: id}, Prepare: &preparation})
	}
	failing := []byte("#!/bin/sh\nexit 3\n")
	prepare("quits", 700, template.Preparation{}).ExpectError("of quits failed", "powered off")
	prepare("fails", 710, template.Preparation{UserData: failing}).ExpectError("of fails failed", "scripts-user")
	prepare("hangs", 720, template.Preparation{Timeout: time.Second}).ExpectError("of hangs failed", "prepare.timeout")
	prepare("offline", 730, template.Preparation{}).ExpectError("of offline failed", "VM 730 on pve", "Cannot install qemu-guest-agent", "E: Unable to locate package")
	expectOnly(t, sim, before, nil)

	prepare("t", 740, template.Preparation{UserData: failing, KeepOnFailure: true}).ExpectError("It is kept")
	expect.Equal(t, "the kept VM", sim.API.VMNamed("t").Status, "running")
	prepare("t", 750, template.Preparation{}).ExpectSuccess()
	expectOnly(t, sim, before, s.IDs)
}
