package nodecleanup_test

import "testing"

func TestTheNodeOfAVMOnADeadHostGoesOnlyByForce(t *testing.T) {
	t.Parallel()
	w := start(t)
	ws := w.Workspace(t).Write(foreignCleanup(w.foreignVM()))
	ws.Apply()
	w.API.Migrate(foreignID, "pve3")
	w.TakeDown("pve3")
	ws.ExpectEmptyPlan()
	ws.Try("destroy").ExpectError("is down", "PVE_FORCE_REMOVAL=w-1")
	if w.k.Node("w-1") == nil {
		t.Fatal("the Node went without force")
	}

	ws.Env["PVE_FORCE_REMOVAL"] = "w-1"
	ws.Destroy()
	wantGone(t, w.k, "w-1")
}
