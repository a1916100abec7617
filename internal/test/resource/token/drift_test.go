package token_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestDriftIsShownAndRepaired(t *testing.T) {
	t.Parallel()
	const user, role, acl = "/access/users/" + ccmUser, "/access/roles/" + ccmRole, "PUT /access/acl path=/pool/prod roles=" + ccmRole
	// TOKEN is the current token's path, and ID its id.
	cases := []struct {
		calls    []string
		finding  string
		reissues bool
	}{
		{[]string{"PUT " + role + " privs=VM.Audit,VM.Allocate"}, "also has VM.Allocate", false},
		{[]string{acl + " users=" + ccmUser + " delete=1", acl + " tokens=ID propagate=0"}, "lacks its ACL on /pool/prod", false},
		{[]string{"DELETE " + role}, "the role is gone", false},
		{[]string{"PUT " + user + " enable=0 comment=mine", "PUT TOKEN privsep=0 expire=4000000000"}, "disabled", false},
		{[]string{"DELETE TOKEN"}, "deleted or expired", true},
		{[]string{"PUT TOKEN expire=1"}, "deleted or expired", true},
		{[]string{"DELETE " + user}, "the user is gone", true},
	}
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		ws.Write(token("ccm", scoped)).Apply()
		privileges := ws.Resource(ccm).Get("privileges").String()
		for _, c := range cases {
			old := issued(ws, ccm)
			id, _, _ := strings.Cut(old, "=")
			for _, call := range c.calls {
				words := strings.Fields(strings.NewReplacer("TOKEN", tokenPath(old), "ID", id).Replace(call))
				sim.API.Do(words[0], words[1], words[2:]...)
			}
			change := ws.Plan().ExpectActions(map[string]string{ccm: "update"}).Change(ccm)
			if drift := change.Before.Get("drift").String(); !strings.Contains(drift, c.finding) {
				t.Fatalf("%s: the plan shows %s", c.calls, drift)
			}
			for _, output := range []string{"token_secret", "config_yaml", "helm_values", "secret_manifest"} {
				if change.AfterUnknown.Get(output).Bool() != c.reissues {
					t.Fatalf("%s: unknown are %s", c.calls, change.AfterUnknown)
				}
			}
			ws.Apply(testenv.PlanFile)
			wantWorking(t, sim, true, issued(ws, ccm))
			wantWorking(t, sim, !c.reissues, old)
			wantListed(t, sim, "role "+ccmRole+" ", strings.NewReplacer(`"`, "", "[", "", "]", "").Replace(privileges))
			ws.ExpectEmptyPlan()
		}
	})
}

func TestTokenMadeAgainByHandIsReplacedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("ccm")).Apply()
	path := tokenPath(issued(ws, ccm))
	sim.API.Do(http.MethodDelete, path)
	sim.API.Do(http.MethodPost, path)
	ws.Apply()
	wantWorking(t, sim, true, issued(ws, ccm))
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-1", "k8s-2")
}

func TestRotationKeepsThePreviousTokenForAWhile(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim, ws := start(t, testenv.WithRelease(map[testenv.CLI]int{testenv.Tofu: 8, testenv.Terraform: 9}[cli]))
		apply := func(lines ...string) string {
			ws.Using(cli).Write(token("ccm", lines...)).Apply()
			return issued(ws, ccm)
		}
		first, second := apply(), apply(`rotation = "2"`, scoped)
		wantWorking(t, sim, true, first, second)
		var previous struct{ Expire int64 }
		apply(`rotation = "2"`, scoped, `expires_at = "2099-01-01T00:00:00Z"`)
		if sim.API.Get(&previous, tokenPath(first)); previous.Expire != 4070908800 {
			t.Fatalf("the previous token outlives expires_at: %d", previous.Expire)
		}
		third := apply(`rotation = "3"`, scoped, `rotation_grace = "1h"`)
		ws.ExpectEmptyPlan().ExpectWarning("not revoked yet", inUse(third))
		wantWorking(t, sim, true, first, second, third)
		if sim.API.Get(&previous, tokenPath(second)); previous.Expire != 4070908800 {
			t.Fatalf("the grace began before the add-on had the new token: %d", previous.Expire)
		}
		apply(`rotation = "3"`, scoped, `rotation_grace = "1h"`, inUse(third))
		ws.ExpectEmptyPlan()
		wantWorking(t, sim, false, first)
		wantWorking(t, sim, true, second, third)
		sim.API.Get(&previous, tokenPath(second))
		if left := time.Until(time.Unix(previous.Expire, 0)); left < 50*time.Minute || left > time.Hour {
			t.Fatalf("the previous token has %s left", left)
		}

		apply(`rotation = "3"`, scoped, `rotation_grace = "0s"`, inUse(third))
		wantWorking(t, sim, false, second)
		wantWorking(t, sim, true, third)
	})
}

func TestGrantsComeBeforeTheTokenAndGoAfterIt(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	wantWrites := func(action func(...string) *testenv.Result, want ...string) {
		t.Helper()
		var got []string
		for _, r := range sim.WritesDuring(func() { action() }) {
			got = append(got, r.Method+" "+r.Path)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q; want %q", got, want)
		}
	}
	const user = "/access/users/" + ccmUser
	ws.Write(token("ccm"))
	wantWrites(ws.Apply, "POST /access/users", "POST /access/roles", "PUT /access/acl", "POST "+user+"/token/k8s-1", "PUT /access/acl", "PUT "+user)
	wantWrites(ws.Destroy, "DELETE "+user+"/token/k8s-1", "DELETE /access/roles/"+ccmRole, "DELETE "+user)
}

func TestFailedRotationKeepsTheWorkingToken(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("ccm", scoped)).Apply()
	old := issued(ws, ccm)
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/access/acl", Times: 1, Status: 500, Message: "disk full"})
	ws.Write(token("ccm", scoped, `rotation = "2"`, `rotation_grace = "0s"`)).Try("apply").ExpectError("disk full")
	wantWorking(t, sim, true, old, issued(ws, ccm))
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-1")
	ws.Apply()
	wantWorking(t, sim, true, old)
	ws.Write(token("ccm", scoped, `rotation = "2"`, `rotation_grace = "0s"`, inUse(issued(ws, ccm)))).Apply()
	wantWorking(t, sim, false, old)
}
