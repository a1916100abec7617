package resource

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
	ccmRole          = "k8s-ccm-prod"
	scoped           = `pool = "prod"`
	scopedWithDisks  = scoped + "\n" + `storages = { local-lvm = {} }`
)

func token(kind string, lines ...string) string {
	return block("pve_"+kind+"_token", "a", append(lines, `cluster = "prod"`)...)
}

// startWithPool has VM 200 in the pool prod, and VM 300 outside it.
func startWithPool(t *testing.T, options ...testenv.Option) (*testenv.Sim, *testenv.Workspace) {
	sim, ws := start(t, append(options, testenv.WithTimeScale(0.01))...)
	sim.API.Do(http.MethodPost, "/pools", "poolid=prod")
	sim.API.Clone(9000, 200, "prod-w-1", "pool=prod")
	sim.API.Clone(9000, 300, "stranger")
	return sim, ws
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

// grantedPaths lists where a user has an ACL, in order.
func grantedPaths(sim *testenv.Sim, user string) (paths []string) {
	var acls []struct{ Path, UGID string }
	sim.API.Get(&acls, "/access/acl")
	for _, acl := range acls {
		if acl.UGID == user {
			paths = append(paths, acl.Path)
		}
	}
	return slices.Sorted(slices.Values(paths))
}

// tokenNames lists a user's tokens in order.
func tokenNames(sim *testenv.Sim, user string) (names []string) {
	var tokens []struct{ TokenID string }
	sim.API.Get(&tokens, "/access/users/"+user+"/token")
	for _, token := range tokens {
		names = append(names, token.TokenID)
	}
	return slices.Sorted(slices.Values(names))
}

// listing is the JSON of one of Proxmox's lists.
func listing(sim *testenv.Sim, path string, params ...string) string {
	var text testenv.Text
	sim.API.Get(&text, path, params...)
	return string(text)
}
