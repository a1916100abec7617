package token_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

const (
	ccm, csi         = "pve_ccm_token.a", "pve_csi_token.a"
	ccmUser, csiUser = "k8s-ccm-prod@pve", "k8s-csi-prod@pve"
	ccmRole, csiRole = "k8s-ccm-prod", "k8s-csi-prod"
	scoped           = `pool = "prod"`
	scopedWithDisks  = scoped + "\n" + `storages = { local-lvm = {} }`
)

func token(kind string, lines ...string) string {
	return fmt.Sprintf("resource \"pve_%s_token\" \"a\" {\ncluster = \"prod\"\n%s\n}\n", kind, strings.Join(lines, "\n"))
}

// start has VM 200 in the pool prod, and VM 300 outside it.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *testenv.Workspace) {
	t.Helper()
	sim := testenv.Start(t, append(options, testenv.WithTimeScale(0.01))...)
	sim.API.Do(http.MethodPost, "/pools", "poolid=prod")
	sim.API.Clone(9000, 200, "prod-w-1", "pool=prod")
	sim.API.Clone(9000, 300, "stranger")
	return sim, sim.Workspace(t)
}

// issued is the whole token of a resource in state.
func issued(ws *testenv.Workspace, address string) string {
	resource := ws.Resource(address)
	return resource.Get("token_id").String() + "=" + resource.Get("token_secret").String()
}

// inUse is the line with which a user vouches for a token.
func inUse(token string) string {
	id, _, _ := strings.Cut(token, "=")
	return fmt.Sprintf("token_in_use = %q", id)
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
