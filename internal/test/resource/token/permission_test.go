package token_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/test/testenv"
)

// operate makes the workspace run as a new user who holds exactly those privileges on those paths.
func operate(t *testing.T, sim *testenv.Sim, ws *testenv.Workspace, name string, held map[string][]string) {
	t.Helper()
	user := name + "@pve"
	sim.API.Do(http.MethodPost, "/access/users", "userid="+user)
	for path, privileges := range held {
		role := name + strings.ReplaceAll(path, "/", "-")
		sim.API.Do(http.MethodPost, "/access/roles", "roleid="+role, "privs="+strings.Join(privileges, ","))
		sim.API.Do(http.MethodPut, "/access/acl", "path="+path, "roles="+role, "users="+user, "propagate="+map[bool]string{true: "0", false: "1"}[path == "/access"])
	}
	var made struct{ Value string }
	if err := sim.API.Try(&made, http.MethodPost, "/access/users/"+user+"/token/tf", "privsep=0"); err != nil {
		t.Fatal(err)
	}
	ws.Env["PVE_API_TOKEN"], ws.Env["PVE_REGION"] = user+"!tf="+made.Value, "pve-dc1"
}

// documented is what the guide lists for a scoped token, taking the last of each choice.
func documented(grant ...string) map[string][]string {
	held := map[string][]string{}
	filled := strings.NewReplacer("REALM", "pve", "POOL", "prod", "STORAGE", "local-lvm")
	for _, job := range []permission.Job{
		permission.ReadACLs, permission.ReadUser, permission.AllocateUser, permission.ChangeUser, permission.ChangeRole, permission.CheckPool,
	} {
		path, choice := filled.Replace(job.Path), job.Privileges[0]
		held[path] = slices.Compact(append(held[path], choice[strings.Index(choice, "|")+1:]))
	}
	for _, job := range []permission.Job{permission.GrantOnPool, permission.GrantOnStorage} {
		path := filled.Replace(job.Path)
		held[path] = append(held[path], grant...)
	}
	return held
}

func TestDocumentedPrivilegesSufficeAndEachIsNeeded(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("csi", scopedWithDisks))
	count := 0
	for path, privileges := range documented("Permissions.Modify") {
		for i, privilege := range privileges {
			held := documented("Permissions.Modify")
			held[path] = slices.Delete(held[path], i, i+1)
			count++
			operate(t, sim, ws, fmt.Sprint("less", count), held)
			ws.Try("plan").ExpectError("may not create", privilege+" on "+path, "pveum acl modify")
		}
	}
	operate(t, sim, ws, "exact", documented("Permissions.Modify"))
	ws.Apply()
	ws.Write(token("csi", scopedWithDisks, `rotation = "2"`)).Apply()
	wantWorking(t, sim, true, issued(ws, csi))
	ws.Destroy()
	wantListed(t, sim, "user "+csiUser)
}

func TestOwnerOfThePoolAndStorageMayDelegate(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithRelease(8))
	privileges := []string{"Pool.Allocate", "Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit", "VM.Audit", "VM.Config.Disk"}
	operate(t, sim, ws, "less", documented(privileges[:5]...))
	ws.Write(token("csi", scopedWithDisks)).Try("plan").ExpectError("Permissions.Modify on /pool/prod")
	operate(t, sim, ws, "owner", documented(privileges...))
	ws.Apply()
	wantWorking(t, sim, true, issued(ws, csi))
}

func TestAuditorPlansAndHiddenIsNotGone(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithToken("ci", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
	ws.Write(token("ccm", scoped)).Apply()
	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("ci")
	ws.ExpectEmptyPlan()
	ws.Try("plan", "-destroy").ExpectError("may not destroy", "Realm.AllocateUser on /access/realm/pve")

	late := sim.Workspace(t).Write(`resource "terraform_data" "late" {}` + "\n" + token("csi", "pool = terraform_data.late.id"))
	late.Env["PVE_API_TOKEN"] = sim.TokenOf("ci")
	late.Try("plan").ExpectError("may not create", "User.Modify on /access/groups")

	sim.API.Do(http.MethodPut, "/access/roles/"+ccmRole, "privs=VM.Audit")
	result := ws.Try("plan").ExpectError("may not update", "Sys.Modify on /access")
	if strings.Contains(result.String(), "User.Modify") {
		t.Fatalf("repairing a role asks for too much: %s", result)
	}

	operate(t, sim, ws, "noacls", map[string][]string{"/access/groups": {"Sys.Audit"}})
	ws.Try("plan").ExpectError("may not read", "Sys.Audit on /access,")
	operate(t, sim, ws, "nousers", map[string][]string{"/access": {"Sys.Audit"}})
	ws.Try("plan").ExpectError("may not read", "Sys.Audit on /access/groups")
}
