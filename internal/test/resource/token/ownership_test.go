package token_test

import (
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestForeignUsersAndRolesAreNotTakenOver(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	sim.API.Do(http.MethodPost, "/access/users", "userid="+ccmUser)
	sim.API.Do(http.MethodPost, "/access/roles", "roleid="+csiRole, "privs=VM.Audit")
	before := inventory(sim)
	ws.Write(token("ccm")+token("csi")).Try("apply").ExpectError("user_id", "never taken over").ExpectError("role_id", "never taken over")
	ws.Try("import", ccm, ccmUser).ExpectError("cannot be imported")
	wantListed(t, sim, "", before...)
}

func TestRoleMadeByAnotherDuringTheCreateSurvives(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/access/users$", Times: 1, Before: func() {
		_ = sim.API.Try(nil, http.MethodPost, "/access/roles", "roleid="+ccmRole, "privs=VM.Clone")
	}})
	ws.Write(token("ccm")).Try("apply").ExpectError("role_id", "already exists")
	wantListed(t, sim, "role "+ccmRole+" ", "VM.Clone")
	wantListed(t, sim, "user "+ccmUser)
}

func TestAnotherStateIsRefusedUntilItImports(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	config := token("csi", scopedWithDisks)
	ws.Write(config).Apply()
	before, other := inventory(sim), sim.Workspace(t).Write(config)
	other.Try("apply").ExpectError("Another resource or state", "import")
	wantListed(t, sim, "", before...)

	other.Import(csi, csiUser)
	other.Apply()
	other.ExpectEmptyPlan()
	wantWorking(t, sim, true, issued(ws, csi), issued(other, csi))
}

func TestDestroySparesWhatOthersAttached(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("ccm", scoped) + token("csi", scopedWithDisks)).Apply()
	tokens := []string{issued(ws, ccm), issued(ws, csi)}
	sim.API.Do(http.MethodPost, "/access/users", "userid=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/vms", "roles="+ccmRole, "users=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/nodes", "roles=PVEAuditor", "users="+csiUser)
	sim.API.Do(http.MethodPost, "/access/users/"+csiUser+"/token/byhand")
	ws.ExpectEmptyPlan().ExpectWarning("made elsewhere", "PVEAuditor on /nodes")

	ws.Destroy().ExpectWarning(ccmUser, "with its role is kept").ExpectWarning(csiUser, "is kept")
	wantWorking(t, sim, false, tokens...)
	wantListed(t, sim, "acl ops@pve ", ccmRole+" /vms")
	wantListed(t, sim, "acl k8s-", "csi-prod@pve PVEAuditor /nodes")
	wantListed(t, sim, "token k8s-", "csi-prod@pve!byhand")

	ws.Apply()
	wantWorking(t, sim, true, issued(ws, ccm), issued(ws, csi))
}

func TestCreateSurvivesAKillAndLostReplies(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	reached, hold := make(chan struct{}), make(chan struct{})
	sim.Inject(pvesim.Fault{
		Method: http.MethodPut, Path: "^/access/users/", Times: 1, Before: func() { close(reached) }, Hold: hold, Status: 500, Message: "too late",
	})
	run := ws.Write(token("ccm", scoped)).Start("apply")
	select {
	case <-reached:
	case <-run.Done():
		t.Fatal(run.Wait())
	}
	run.Kill()
	<-run.Done()
	close(hold)

	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/token/", Times: 1, DropReply: true})
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/access/users/", Times: 1, DropReply: true})
	ws.Apply()
	ws.ExpectEmptyPlan()
	wantWorking(t, sim, true, issued(ws, ccm))
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-3")
}

func TestTokenThatWouldBeBlindIsNotIssued(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	before := inventory(sim)
	ws.Write(token("ccm", `pool = "prdo"`)+token("csi", `storages = { nfs = {} }`)).Plan().ExpectWarning("No storage nfs", "ceph-vm, local-lvm")
	ws.Try("apply").ExpectError("pool prdo does not exist").ExpectError("storage nfs does not exist")
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "ccm.*/token/", Times: 1, Before: func() {
		_ = sim.API.Try(nil, http.MethodPut, "/access/acl", "path=/vms/200", "roles=NoAccess", "users="+ccmUser)
	}})
	ws.Write(token("csi", `storages = { local = {} }`)).Try("apply").ExpectError("cannot hold volumes")
	wantListed(t, sim, "", before...)
	ws.Write(token("ccm", scoped)).Try("apply").ExpectError("does not see VM 200")
	wantListed(t, sim, "token "+ccmUser)
}

func TestRenamingReplacesEverything(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim, ws := start(t)
		ws.Using(cli).Write(token("ccm", `role_id = "CCM"`)).Apply()
		ws.Write(token("ccm")).Plan().ExpectActions(map[string]string{ccm: "replace"})
		ws.Apply(testenv.PlanFile)
		wantListed(t, sim, "role CCM")
		wantWorking(t, sim, true, issued(ws, ccm))
	})
}

func TestRenamingToATakenNameIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	sim.API.Do(http.MethodPost, "/access/roles", "roleid=Ops", "privs=VM.Audit")
	ws.Write(token("ccm") + token("csi")).Apply()
	ws.Write(token("ccm", `role_id = "Ops"`)+token("csi", `user_id = "root@pam"`)).Try("plan").
		ExpectError("role_id", "role Ops already exists").ExpectError("user_id", "user root@pam already exists")

	// A role that someone else holds is not freed by the destroy.
	sim.API.Do(http.MethodPost, "/access/users", "userid=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/vms", "roles="+ccmRole, "users=ops@pve")
	ws.Write(token("ccm", `user_id = "ccm@pve"`) + token("csi")).Try("plan").ExpectError("role " + ccmRole + " already exists")
	ws.Write(token("ccm") + token("csi", `user_id = "csi@pve"`)).Plan().ExpectActions(map[string]string{csi: "replace"})
}
