package token_test

import (
	"context"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
)

func TestForeignUsersAndRolesAreNotTakenOver(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	sim.API.Do(http.MethodPost, "/access/users", "userid="+ccmUser)
	sim.API.Do(http.MethodPost, "/access/roles", "roleid="+csiRole, "privs=VM.Audit")
	before := inventory(sim)
	s.tryApply(ccm).ExpectError("user_id", "never taken over")
	s.tryApply(csi).ExpectError("role_id", "never taken over")
	inprocess.Try(t, func(ctx context.Context) error {
		_, _, err := token.Import(ctx, s.api, ccm.Addon, ccmUser)
		return err
	}).ExpectError("cannot be imported")
	wantListed(t, sim, "", before...)
}

func TestARoleMadeByAnotherDuringTheCreateSurvives(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/access/users$", Times: 1, Before: func() {
		_ = sim.API.Try(nil, http.MethodPost, "/access/roles", "roleid="+ccmRole, "privs=VM.Clone")
	}})
	s.tryApply(ccm).ExpectError("role_id", "already exists")
	wantListed(t, sim, "role "+ccmRole+" ", "VM.Clone")
	wantListed(t, sim, "user "+ccmUser)
}

func TestAnotherStateIsRefused(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.apply(scopedCSI)
	before := inventory(sim)
	newState(t, sim).tryApply(scopedCSI).ExpectError("Another resource or state", "import")
	wantListed(t, sim, "", before...)
}

func TestDestroySparesWhatOthersAttached(t *testing.T) {
	t.Parallel()
	sim, forCCM := start(t)
	forCSI := newState(t, sim)
	forCCM.apply(scopedCCM)
	forCSI.apply(scopedCSI)
	tokens := []string{forCCM.issued(), forCSI.issued()}
	sim.API.Do(http.MethodPost, "/access/users", "userid=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/vms", "roles="+ccmRole, "users=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/nodes", "roles=PVEAuditor", "users="+csiUser)
	sim.API.Do(http.MethodPost, "/access/users/"+csiUser+"/token/byhand")
	forCCM.expectNoDrift()
	forCSI.expectNoDrift().ExpectWarning("made elsewhere", "PVEAuditor on /nodes")

	forCCM.destroy().ExpectWarning(ccmUser, "with its role is kept")
	forCSI.destroy().ExpectWarning(csiUser, "is kept")
	wantWorking(t, sim, false, tokens...)
	wantListed(t, sim, "acl ops@pve ", ccmRole+" /vms")
	wantListed(t, sim, "acl k8s-", "csi-prod@pve PVEAuditor /nodes")
	wantListed(t, sim, "token k8s-", "csi-prod@pve!byhand")

	forCCM.apply(scopedCCM)
	forCSI.apply(scopedCSI)
	wantWorking(t, sim, true, forCCM.issued(), forCSI.issued())
}

func TestACreateSurvivesBeingCutShortAndLostReplies(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	// As when the provider is killed before its last write, nothing is cleaned up and no state is saved.
	ctx, kill := context.WithCancel(t.Context())
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/access/users/", Times: 1, Before: kill, Status: 500, Message: "too late"})
	_, _ = token.Create(ctx, s.api, scopedCCM)
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-1")

	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/token/", Times: 1, DropReply: true})
	sim.Inject(pvesim.Fault{Method: http.MethodPut, Path: "^/access/users/", Times: 1, DropReply: true})
	s.apply(scopedCCM)
	s.expectNoDrift()
	wantWorking(t, sim, true, s.issued())
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-3")
}

func TestATokenThatWouldBeBlindIsNotIssued(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	before := inventory(sim)
	s.tryApply(with(ccm, func(s *token.Spec) { s.Pool = "prdo" })).ExpectError("pool prdo does not exist")
	s.tryApply(with(csi, func(s *token.Spec) { s.Storages = []string{"nfs"} })).ExpectError("storage nfs does not exist")
	s.tryApply(with(csi, func(s *token.Spec) { s.Storages = []string{"local"} })).ExpectError("cannot hold volumes")
	wantListed(t, sim, "", before...)

	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "ccm.*/token/", Times: 1, Before: func() {
		_ = sim.API.Try(nil, http.MethodPut, "/access/acl", "path=/vms/200", "roles=NoAccess", "users="+ccmUser)
	}})
	s.tryApply(scopedCCM).ExpectError("does not see VM 200")
	wantListed(t, sim, "token "+ccmUser)
}

func TestAReplacementUnderATakenNameIsRefused(t *testing.T) {
	t.Parallel()
	sim, forCCM := start(t)
	sim.API.Do(http.MethodPost, "/access/roles", "roleid=Ops", "privs=VM.Audit")
	forCSI := newState(t, sim)
	forCCM.apply(ccm)
	forCSI.apply(csi)
	rename := func(s *state, user, role string) *inprocess.Result {
		return inprocess.Try(t, func(ctx context.Context) error {
			return token.CheckReplacement(ctx, s.api, s.spec, s.held, with(s.spec, func(s *token.Spec) { s.User, s.Role = user, role }))
		})
	}
	rename(forCCM, ccmUser, "Ops").ExpectError("role_id", "role Ops already exists")
	rename(forCSI, "root@pam", csiRole).ExpectError("user_id", "user root@pam already exists")

	// A role that someone else holds is not freed by the destroy.
	sim.API.Do(http.MethodPost, "/access/users", "userid=ops@pve")
	sim.API.Do(http.MethodPut, "/access/acl", "path=/vms", "roles="+ccmRole, "users=ops@pve")
	rename(forCCM, "ccm@pve", ccmRole).ExpectError("role " + ccmRole + " already exists")
	rename(forCSI, "csi@pve", csiRole).ExpectSuccess()
}
