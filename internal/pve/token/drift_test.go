package token_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestDriftIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	const user, role, acl = "/access/users/" + ccmUser, "/access/roles/" + ccmRole, "PUT /access/acl path=/pool/prod roles=" + ccmRole
	// TOKEN is the current token's path, and ID its id.
	cases := []struct {
		calls    []string
		drift    string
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
		sim, s := start(t, release)
		s.apply(scopedCCM)
		s.expectNoDrift()
		privileges := strings.Join(s.report.Privileges, ",")
		for _, c := range cases {
			old := s.issued()
			id, _, _ := strings.Cut(old, "=")
			for _, call := range c.calls {
				words := strings.Fields(strings.NewReplacer("TOKEN", tokenPath(old), "ID", id).Replace(call))
				sim.API.Do(words[0], words[1], words[2:]...)
			}
			s.plan(scopedCCM).ExpectSuccess()
			if s.report == nil {
				t.Fatalf("%s: the account is taken to be gone", c.calls)
			}
			expect.Contains(t, "the drift after "+c.calls[0], strings.Join(s.report.Drift, "; "), c.drift)
			expect.Equal(t, "the need for a token after "+c.calls[0], s.needsNewToken(), c.reissues)
			s.apply(scopedCCM)
			wantWorking(t, sim, true, s.issued())
			wantWorking(t, sim, !c.reissues, old)
			wantListed(t, sim, "role "+ccmRole+" ", privileges)
			s.expectNoDrift()
		}
	})
}

func TestATokenMadeAgainByHandIsReplacedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.apply(ccm)
	path := tokenPath(s.issued())
	sim.API.Do(http.MethodDelete, path)
	sim.API.Do(http.MethodPost, path)
	s.apply(ccm)
	wantWorking(t, sim, true, s.issued())
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-1", "k8s-2")
}

func TestGrantsComeBeforeTheTokenAndGoAfterIt(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	wantWrites := func(action func(), want ...string) {
		t.Helper()
		var got []string
		for _, r := range sim.WritesDuring(action) {
			got = append(got, r.Method+" "+r.Path)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q; want %q", got, want)
		}
	}
	const user = "/access/users/" + ccmUser
	wantWrites(func() { s.apply(ccm) }, "POST /access/users", "POST /access/roles", "PUT /access/acl", "POST "+user+"/token/k8s-1", "PUT /access/acl", "PUT "+user)
	wantWrites(func() { s.destroy() }, "DELETE "+user+"/token/k8s-1", "DELETE /access/roles/"+ccmRole, "DELETE "+user)
}
