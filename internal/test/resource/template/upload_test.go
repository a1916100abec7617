package template_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestThePreparationsSeedIsRememberedUntilItIsErased(t *testing.T) {
	t.Parallel()
	sim, images := testenv.Start(t), serve(t, map[string][]byte{"/noble.img": testenv.QCOW2(3)})
	ws := sim.Workspace(t).Write(resource("t", "local-lvm", images.image("/noble.img", sum(testenv.QCOW2(3))),
		`hosts = ["pve2", "pve3"]`, `prepare = { user_data = "#cloud-config\npackages: [jq]" }`))
	mend := sim.RefuseErasing()
	ws.Apply().ExpectWarning("_seed.raw may be left on pve2")
	ws.Try("destroy", "-auto-approve").ExpectError("is kept until its cloud-init upload is erased")
	mend()

	sim.TakeDown("pve2")
	ws.Apply().ExpectWarning("_seed.raw may be left on pve2")
	expect.Equal(t, "the number of seeds", len(sim.SeedsOnHosts()), 1)
	sim.BringUp("pve2")
	ws.Apply()
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	ws.ExpectEmptyPlan()
}
