package resource

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAPlanShowsATokensDriftAndKeepsItsSecretUnlessThatIsLost(t *testing.T) {
	sim, ws := startWithPool(t, testenv.WithRelease(8))
	ws.Using(testenv.Terraform).Write(token("ccm") + token("csi", scopedWithDisks, "replication = true")).Apply()
	expect.Same(t, "the driver's paths", grantedPaths(sim, csiUser), "/nodes", "/pool/prod", "/storage", "/storage/local-lvm", "/vms")
	manager, driver := ws.Resource(ccm), issued(ws, csi)
	secrets := []string{"token_secret", "config_yaml", "helm_values", "secret_manifest"}

	// An upgrade changes what both roles need. Only the driver's token is lost.
	sim.UpgradeTo9()
	sim.API.Do(http.MethodPut, "/access/roles/"+ccmRole, "privs=VM.Audit,VM.Allocate")
	sim.API.Do(http.MethodDelete, tokenPath(driver))
	plan := ws.Plan().ExpectActions(map[string]string{ccm: "update", csi: "update"})
	expect.Contains(t, "the manager's drift", plan.Change(ccm).Before.Get("drift").String(), "also has VM.Allocate")
	expect.Contains(t, "the driver's drift", plan.Change(csi).Before.Get("drift").String(), "deleted or expired")
	for _, name := range secrets {
		expect.Equal(t, "whether the manager keeps "+name, plan.Change(ccm).After.Get(name).String() == manager.Get(name).String(), true)
		expect.Equal(t, "whether the driver's "+name+" is unknown", plan.Change(csi).AfterUnknown.Get(name).Bool(), true)
	}
	ws.Apply(testenv.PlanFile)
	wantWorking(t, sim, true, issued(ws, ccm), issued(ws, csi))
	wantWorking(t, sim, false, driver)
	expect.Contains(t, "the driver's privileges", ws.Resource(csi).Get("privileges").String(), "VM.Replicate")
	var role map[string]testenv.Text
	var privileges []string
	sim.API.Get(&role, "/access/roles/"+ccmRole)
	expect.NoError(t, ws.Resource(ccm).Get("privileges").Decode(&privileges))
	expect.Same(t, "the manager's privileges", slices.Sorted(slices.Values(privileges)), slices.Sorted(maps.Keys(role))...)
	ws.ExpectEmptyPlan()
}

func TestARotationRevokesOnlyWhatTheUserVouchesForAndLogsNoSecret(t *testing.T) {
	sim, ws := startWithPool(t)
	ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", filepath.Join(ws.Dir, "trace.log")
	output := ws.Write(token("csi", scopedWithDisks)).Apply().ExpectWarning("reaches other disks on local-lvm", "VM 300").Stdout
	first := issued(ws, csi)
	rotated := func(lines ...string) *testenv.Workspace {
		return ws.Write(token("csi", append(lines, scopedWithDisks, `rotation = "2"`, `expires_at = "2099-01-01T00:00:00Z"`)...))
	}
	output += rotated(`rotation_grace = "1h"`).Plan().Text() + ws.Apply(testenv.PlanFile).Stdout
	second := issued(ws, csi)
	output += ws.ReadFile("trace.log") + listing(sim, "/access/users") + listing(sim, "/access/users/"+csiUser+"/token")
	expect.Equal(t, "whether the log covers the issuing", strings.Contains(output, "/token/k8s-2"), true)
	for _, token := range []string{first, second} {
		_, secret, _ := strings.Cut(token, "=")
		expect.Equal(t, "whether a secret got out", strings.Contains(output, secret), false)
	}
	delete(ws.Env, "TF_LOG")
	delete(ws.Env, "TF_LOG_PATH")
	reattach.Provider(t, ws)

	var previous struct{ Expire int64 }
	ws.ExpectEmptyPlan().ExpectWarning("not revoked yet", inUse(second))
	sim.API.Get(&previous, tokenPath(first))
	expect.Equal(t, "the previous token's expiry before its grace", previous.Expire, 4070908800)

	earliest := time.Now().Add(time.Hour).Unix()
	rotated(`rotation_grace = "1h"`, inUse(second)).Apply()
	if sim.API.Get(&previous, tokenPath(first)); previous.Expire < earliest || previous.Expire > time.Now().Add(time.Hour).Unix() {
		t.Errorf("the previous token has %s left", time.Until(time.Unix(previous.Expire, 0)))
	}
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	wantWorking(t, sim, true, first, second)

	rotated(`rotation_grace = "0s"`, inUse(second)).Apply()
	wantWorking(t, sim, false, first)
	wantWorking(t, sim, true, second)
}

func TestNeitherAFailedRotationNorAnOlderStateRevokesAToken(t *testing.T) {
	sim, ws := startWithPool(t)
	const now = `rotation_grace = "0s"`
	ws.Write(token("ccm", scoped, now)).Apply()
	first, older := issued(ws, ccm), ws.ReadFile("terraform.tfstate")
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/access/acl", Times: 1, Status: 500, Message: "disk full"})
	ws.Write(token("ccm", scoped, now, `rotation = "2"`)).Try("apply").ExpectError("disk full")
	wantWorking(t, sim, true, first, issued(ws, ccm))
	expect.Same(t, "the tokens", tokenNames(sim, ccmUser), "k8s-1")
	ws.Apply()
	second := issued(ws, ccm)
	wantWorking(t, sim, true, first, second)

	ws.WriteFile("terraform.tfstate", older)
	ws.Write(token("ccm", scoped, now, inUse(first))).Try("apply", "-refresh=false").ExpectError("is not the newest")
	ws.Apply().ExpectWarning("not revoked yet")
	wantWorking(t, sim, true, first, second, issued(ws, ccm))
	ws.Write(token("ccm", scoped, now, inUse(issued(ws, ccm)))).Apply()
	expect.Same(t, "the tokens", tokenNames(sim, ccmUser), "k8s-3")
}

func TestAnotherStateImportsATokenAndBothKeepWorking(t *testing.T) {
	sim, ws := startWithPool(t)
	config := token("csi", scopedWithDisks)
	ws.Write(config).Apply()
	other := reattach.Provider(t, sim.Workspace(t)).Write(config)
	other.Import(csi, csiUser)
	other.Apply()
	other.ExpectEmptyPlan()
	wantWorking(t, sim, true, issued(ws, csi), issued(other, csi))
}

func TestRenamingATokensAccountReplacesItUnlessTheNameIsTaken(t *testing.T) {
	sim, ws := startWithPool(t)
	sim.API.Do(http.MethodPost, "/access/roles", "roleid=Ops", "privs=VM.Audit")
	ws.Write(token("ccm", `role_id = "CCM"`) + token("csi", "privilege_separation = false", `extra_privileges = ["VM.PowerMgmt"]`)).Apply()
	var manager, driver struct{ Privsep int }
	sim.API.Get(&manager, tokenPath(issued(ws, ccm)))
	expect.Equal(t, "the manager's privsep", manager.Privsep, 1)
	sim.API.Get(&driver, tokenPath(issued(ws, csi)))
	expect.Equal(t, "the driver's privsep", driver.Privsep, 0)
	expect.Contains(t, "the driver's privileges", ws.Resource(csi).Get("privileges").String(), "VM.PowerMgmt")

	ws.Write(token("ccm", `role_id = "Ops"`)+token("csi", `user_id = "root@pam"`)).Try("plan").
		ExpectError("role_id", "role Ops already exists").ExpectError("user_id", "user root@pam already exists")
	ws.Write(token("ccm") + token("csi", `user_id = "csi@pve"`)).Plan().ExpectActions(map[string]string{ccm: "replace", csi: "replace"})
	ws.Apply(testenv.PlanFile)
	expect.Lacks(t, "the roles", listing(sim, "/access/roles"), `"CCM"`)
	wantWorking(t, sim, true, issued(ws, ccm), issued(ws, csi))
}

func TestAnAuditorPlansATokenAndIsToldWhatEachChangeNeeds(t *testing.T) {
	sim, ws := startWithPool(t, withAuditor)
	ws.Write(token("ccm", scoped)).Apply()
	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
	ws.ExpectEmptyPlan()
	ws.Try("plan", "-destroy").ExpectError("may not destroy", "Realm.AllocateUser on /access/realm/pve")

	sim.API.Do(http.MethodPut, "/access/roles/"+ccmRole, "privs=VM.Audit")
	ws.Write(token("ccm", scoped)+`resource "terraform_data" "late" {}`+"\n"+token("csi", "pool = terraform_data.late.id")+
		block("pve_ccm_token", "known", `cluster = "other"`, scoped)).Try("plan").
		ExpectError(ccm, "may not update", "Sys.Modify on /access").ExpectError(csi, "may not create", "User.Modify on /access/groups").
		ExpectError("pve_ccm_token.known", "may not create", "Permissions.Modify on /pool/prod", "pveum acl modify")
}

func TestATokenThatProxmoxWouldRefuseIsRefusedAtPlan(t *testing.T) {
	_, ws := startWithPool(t)
	ws.Write(token("ccm", `extra_privileges = ["VM.Monitor"]`)+token("csi", `expires_at = "2020-01-01T00:00:00Z"`)).Try("plan").
		ExpectError("extra_privileges", "does not know VM.Monitor").ExpectError("expires_at", "Set a later time")
}
