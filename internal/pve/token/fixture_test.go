package token_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

const (
	ccmUser, csiUser = "k8s-ccm-prod@pve", "k8s-csi-prod@pve"
	ccmRole, csiRole = "k8s-ccm-prod", "k8s-csi-prod"
)

// ccm and csi have the resources' defaults. The scoped ones keep to the pool prod.
var (
	ccm       = token.Spec{Scope: token.Scope{Addon: token.CCM}, Cluster: "prod", User: ccmUser, Role: ccmRole, Separated: true}
	csi       = token.Spec{Scope: token.Scope{Addon: token.CSI}, Cluster: "prod", User: csiUser, Role: csiRole, Separated: true}
	scopedCCM = with(ccm, func(s *token.Spec) { s.Pool = "prod" })
	scopedCSI = with(csi, func(s *token.Spec) { s.Pool, s.Storages = "prod", []string{"local-lvm"} })
)

func with(spec token.Spec, edit func(*token.Spec)) token.Spec {
	edit(&spec)
	return spec
}

// start has VM 200 in the pool prod, and VM 300 outside it.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *state) {
	t.Helper()
	sim := testenv.Start(t, append(options, testenv.WithTimeScale(0.01))...)
	sim.API.Do(http.MethodPost, "/pools", "poolid=prod")
	sim.API.Clone(9000, 200, "prod-w-1", "pool=prod")
	sim.API.Clone(9000, 300, "stranger")
	return sim, newState(t, sim)
}

// state keeps one account between runs, as Terraform does.
type state struct {
	t       *testing.T
	sim     *testenv.Sim
	api     *proxmox.Client
	subject string

	spec token.Spec
	held token.Record
	// report is the last refresh's. It is nil if there was no account.
	report *token.Report
}

func newState(t *testing.T, sim *testenv.Sim) *state {
	return (&state{t: t, sim: sim}).as(sim.AdminToken())
}

// as makes the later runs use another API token.
func (s *state) as(apiToken string) *state {
	s.api = inprocess.ClientAs(s.t, s.sim, apiToken)
	s.subject, _, _ = strings.Cut(apiToken, "=")
	return s
}

// issued is the whole token that the state holds.
func (s *state) issued() string { return s.spec.TokenID(s.held.Token) + "=" + s.held.Secret }

func (s *state) refresh(ctx context.Context) (err error) {
	if s.report = nil; s.held.Owner == "" {
		return nil
	}
	if s.report, err = token.Read(ctx, s.api, s.spec, s.held); s.report != nil {
		s.held = s.report.Record
	}
	return err
}

// needsNewToken reports whether the last refresh found the state without a token that works.
func (s *state) needsNewToken() bool {
	return s.held.Secret == "" || slices.Contains(s.report.Drift, token.TokenLost) || slices.Contains(s.report.Drift, token.TokenSuperseded)
}

// refreshAndPlan checks the privileges, and returns the renewal that the apply needs.
func (s *state) refreshAndPlan(ctx context.Context, spec token.Spec, renewal token.Renewal) (token.Renewal, error) {
	if err := s.refresh(ctx); err != nil {
		return renewal, err
	}
	if s.report == nil {
		needs, err := token.CreateNeeds(ctx, s.api, spec)
		return renewal, s.permit(ctx, "create", needs, err)
	}
	if renewal == token.Keep && s.needsNewToken() {
		renewal = token.Replace
	}
	needs, err := token.UpdateNeeds(ctx, s.api, spec, s.held, renewal)
	return renewal, s.permit(ctx, "update", needs, err)
}

func (s *state) permit(ctx context.Context, verb string, needs []permission.Need, err error) error {
	if err != nil {
		return err
	}
	return permission.NewChecker(s.api, s.subject, permission.Error).Check(ctx, verb+" the token", needs...)
}

func (s *state) plan(spec token.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		_, err := s.refreshAndPlan(ctx, spec, token.Keep)
		return err
	})
}

func (s *state) try(spec token.Spec, renewal token.Renewal) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		renewal, err := s.refreshAndPlan(ctx, spec, renewal)
		if err != nil {
			return err
		}
		var change token.Change
		if s.report == nil {
			change.Record, err = token.Create(ctx, s.api, spec)
		} else {
			change, err = token.Update(ctx, s.api, spec, s.held, renewal)
		}
		if err == nil {
			s.spec, s.held = spec, change.Record
		}
		return err
	})
}

func (s *state) tryApply(spec token.Spec) *inprocess.Result { return s.try(spec, token.Keep) }

func (s *state) apply(spec token.Spec) *inprocess.Result {
	s.t.Helper()
	return s.tryApply(spec).ExpectSuccess()
}

func (s *state) rotate(spec token.Spec) {
	s.t.Helper()
	s.try(spec, token.Rotate).ExpectSuccess()
}

// retire is the step that follows once the add-on is known to use the newest token.
func (s *state) retire() {
	s.t.Helper()
	inprocess.Run(s.t, func(ctx context.Context) (err error) {
		s.held, err = token.Retire(ctx, s.api, s.spec, s.held)
		return err
	})
}

// expectNoDrift wants a refresh that finds the account as it was applied.
func (s *state) expectNoDrift() *inprocess.Result {
	s.t.Helper()
	return inprocess.Run(s.t, func(ctx context.Context) error {
		if err := s.refresh(ctx); err != nil {
			return err
		}
		wanted, err := token.Privileges(ctx, s.api, s.spec.Scope)
		if s.report == nil || len(s.report.Drift) > 0 || !slices.Equal(s.report.Privileges, wanted) {
			return fmt.Errorf("the refresh found %+v, and the role should have %q", s.report, wanted)
		}
		return err
	})
}

func (s *state) tryDestroy() *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		needs, err := token.DeleteNeeds(ctx, s.api, s.spec, s.held)
		if err = s.permit(ctx, "destroy", needs, err); err == nil {
			err = token.Delete(ctx, s.api, s.spec, s.held)
		}
		if err == nil {
			s.held = token.Record{}
		}
		return err
	})
}

func (s *state) destroy() *inprocess.Result {
	s.t.Helper()
	return s.tryDestroy().ExpectSuccess()
}

func tokenPath(token string) string {
	id, _, _ := strings.Cut(token, "=")
	return "/access/users/" + strings.Replace(id, "!", "/token/", 1)
}

func wantWorking(t *testing.T, sim *testenv.Sim, want bool, tokens ...string) {
	t.Helper()
	for _, token := range tokens {
		err := sim.API.As(token).Try(nil, http.MethodGet, "/nodes/pve1/qemu/200/config")
		if want && err != nil || !want && (err == nil || !strings.Contains(err.Error(), "401")) {
			t.Fatalf("%s: got %v; should it work: %t", tokenPath(token), err, want)
		}
	}
}

// inventory lists users, tokens, roles and ACLs, one a line.
func inventory(sim *testenv.Sim) (lines []string) {
	var users []struct {
		UserID, Comment string
		Tokens          []struct{ TokenID string }
	}
	var roles []struct{ RoleID, Privs string }
	var acls []struct{ Path, UGID, RoleID string }
	sim.API.Get(&users, "/access/users", "full=1")
	sim.API.Get(&roles, "/access/roles")
	sim.API.Get(&acls, "/access/acl")
	for _, user := range users {
		lines = append(lines, "user "+user.UserID+" "+user.Comment)
		for _, token := range user.Tokens {
			lines = append(lines, "token "+user.UserID+"!"+token.TokenID)
		}
	}
	for _, role := range roles {
		lines = append(lines, "role "+role.RoleID+" "+role.Privs)
	}
	for _, acl := range acls {
		lines = append(lines, "acl "+acl.UGID+" "+acl.RoleID+" "+acl.Path)
	}
	slices.Sort(lines)
	return lines
}

// wantListed compares the lines of the inventory that begin with prefix, less the prefix.
func wantListed(t *testing.T, sim *testenv.Sim, prefix string, want ...string) {
	t.Helper()
	var got []string
	for _, line := range inventory(sim) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			got = append(got, rest)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("Proxmox lists %q after %q; want %q", got, prefix, want)
	}
}
