package node_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestANamesakeThatMigratesWhileItIsLookedForIsFound(t *testing.T) {
	sim, s := start(t)
	s.Apply(single(static, vm120, on("pve1")))
	// An apply looks twice: in its own plan, and in the create.
	moveAtEachLook := func() {
		sim.Inject(pvesim.Fault{Method: "GET", Path: "^/nodes/pve1/qemu/120/", Times: 1, Before: func() {
			sim.API.Migrate(120, "pve2")
			sim.Inject(pvesim.Fault{Method: "GET", Path: "^/nodes/pve2/qemu/120/", Times: 1, Before: func() { sim.API.Migrate(120, "pve3") }})
		}})
	}
	nodes.NewState(t, sim).TryApplyAfter(moveAtEachLook, single(static)).ExpectError("Node n-1 already exists")
	expect.Equal(t, "its host", sim.API.VM(120).Host, "pve3")
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
}

func TestAKilledCreateIsResumedWithoutATwin(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"clone$", "migrate$", "content/", "status/start$"} {
		t.Run(at, func(t *testing.T) {
			sim, s := start(t)
			n := single(from(localTemplate), static, on("pve2"), diskGiB(8), userData("#cloud-config\nruncmd: [join]\n"))
			n.Protection = new(false)
			release := make(chan struct{})
			s.KillApplyAt(pvesim.Fault{Path: at, HoldTask: release}, n)
			// The task that was in flight ends while the next apply is already looking.
			sim.Inject(pvesim.Fault{Path: "/tasks$", Times: 1, Before: func() { close(release) }})

			s.Apply(n)
			expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
			vm := sim.API.VMNamed("n-1")
			_, user, _ := guestOf(sim, "n-1")
			expect.Contains(t, "the user data", user, "join")
			expect.Equal(t, "the host and disk", vm.Host+" "+vm.Option("scsi0", "size"), "pve2 8G")
			expect.Equal(t, "the number of volumes", len(leftovers(sim)), 2)
			s.ExpectEmptyPlan(n)
		})
	}
}

func TestALostCloneReplyMakesNoTwin(t *testing.T) {
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 1, DropReply: true})
	s.Apply(single(static))
	expect.Same(t, "the VMs", sim.API.VMNames(), "n-1")
}

func TestAStrangerThatTakesTheIDDuringACreateNeverReachesState(t *testing.T) {
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Path: "/agent/", Times: 1, Status: 403, Message: "Permission check failed", Before: func() {
		sim.API.DeleteVM(120)
		sim.API.Clone(9001, 120, "theirs")
	}})
	s.TryApply(single(vm120, waitFor(spec.WaitAgent))).ExpectError("Permission check failed")
	// With no refresh, which would find the stranger out.
	expect.NoError(t, s.NewService().Delete(t.Context(), *s.Node("n-1"), nodes.Region, s.NewAccess(), node.Intent{}))
	expect.Same(t, "the VMs", sim.API.VMNames(), "theirs")
}

func TestAVMThatOutlivesItsDestroyIsAnError(t *testing.T) {
	sim, s := start(t)
	s.Apply(single(noWait, vm120))
	sim.Inject(pvesim.Fault{Method: http.MethodDelete, Path: "/qemu/120$", Times: 1, Status: http.StatusOK, Message: "OK"})
	s.TryApply().ExpectError("VM 120 is still there")
	s.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}
