package token_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// newOperator returns the token of a new user who holds exactly those privileges on those paths.
func newOperator(t *testing.T, sim *testenv.Sim, name string, held map[string][]string) string {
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
	return user + "!tf=" + made.Value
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
	sim, s := start(t)
	count := 0
	for path, privileges := range documented("Permissions.Modify") {
		for i, privilege := range privileges {
			held := documented("Permissions.Modify")
			held[path] = slices.Delete(held[path], i, i+1)
			count++
			s.as(newOperator(t, sim, fmt.Sprint("less", count), held)).plan(scopedCSI).ExpectError("may not create", privilege+" on "+path, "pveum acl modify")
		}
	}
	s.as(newOperator(t, sim, "exact", documented("Permissions.Modify"))).apply(scopedCSI)
	s.rotate(scopedCSI)
	wantWorking(t, sim, true, s.issued())
	s.destroy()
	wantListed(t, sim, "user "+csiUser)
}

func TestTheOwnerOfThePoolAndStorageMayDelegate(t *testing.T) {
	t.Parallel()
	sim, s := start(t, testenv.WithRelease(8))
	privileges := []string{"Pool.Allocate", "Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit", "VM.Audit", "VM.Config.Disk"}
	s.as(newOperator(t, sim, "less", documented(privileges[:5]...))).plan(scopedCSI).ExpectError("Permissions.Modify on /pool/prod")
	s.as(newOperator(t, sim, "owner", documented(privileges...))).apply(scopedCSI)
	wantWorking(t, sim, true, s.issued())
}

func TestAnAuditorRefreshesAndAHiddenAccountIsNotGone(t *testing.T) {
	t.Parallel()
	sim, s := start(t, testenv.WithToken("ci", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
	s.apply(scopedCCM)
	s.as(sim.TokenOf("ci")).expectNoDrift()
	s.tryDestroy().ExpectError("may not destroy", "Realm.AllocateUser on /access/realm/pve")

	sim.API.Do(http.MethodPut, "/access/roles/"+ccmRole, "privs=VM.Audit")
	refusal := s.plan(scopedCCM).ExpectError("may not update", "Sys.Modify on /access")
	expect.Lacks(t, "what repairing a role takes", refusal.String(), "User.Modify")

	s.as(newOperator(t, sim, "noacls", map[string][]string{"/access/groups": {"Sys.Audit"}})).plan(scopedCCM).ExpectError("may not read", "Sys.Audit on /access,")
	s.as(newOperator(t, sim, "nousers", map[string][]string{"/access": {"Sys.Audit"}})).plan(scopedCCM).ExpectError("may not read", "Sys.Audit on /access/groups")
}
