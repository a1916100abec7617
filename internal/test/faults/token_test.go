package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func addonToken(addon, settings string) string {
	return "variable \"in_use\" { default = null }\n" +
		fmt.Sprintf("resource \"pve_%s_token\" \"one\" {\ncluster = \"prod\"\ntoken_in_use = var.in_use\n%s\n}\n", addon, settings)
}

func tokenScenario(addon, scope, wider string) scenario {
	address := "pve_" + addon + "_token.one"
	inState := func(r *rig) string {
		resource := r.ws.Resource(address)
		return resource.Get("token_id").String() + "=" + resource.Get("token_secret").String()
	}
	logIn := func(r *rig, what, token string) {
		if err := r.sim.API.As(token).Try(nil, http.MethodGet, "/nodes/pve2/qemu/7000/config"); err != nil {
			r.t.Errorf("%s does not work: %v", what, err)
		}
	}
	works := func(r *rig) { logIn(r, "the token in the state", inState(r)) }
	vouch := func(r *rig) {
		r.ws.WriteFile("terraform.tfvars", fmt.Sprintf("in_use = %q", r.ws.Resource(address).Get("token_id").String()))
		r.ws.Apply()
	}
	const rotated = "\nrotation = \"2\"\nrotation_grace = \"1h\""
	return scenario{
		name: addon + "-token", resource: "pve_" + addon + "_token",
		world: func(*testing.T) []testenv.Option { return []testenv.Option{testenv.WithTimeScale(0.01)} },
		// A token whose secret was lost uses up its number.
		noise: []*regexp.Regexp{regexp.MustCompile(`(k8s-)\d+`), regexp.MustCompile(`(expire=")\d{10}`)},
		steps: []step{
			// An import takes the token that it finds to be in use, and keeps it for the grace.
			{name: "create", config: addonToken(addon, scope+"\nrotation_grace = \"0s\""), after: vouch, check: works},
			{
				name: "rotate", config: addonToken(addon, scope+rotated), after: vouch,
				before: func(r *rig) { r.ws.WriteFile("previous", inState(r)) },
				check: func(r *rig) {
					works(r)
					logIn(r, "the previous token", r.ws.ReadFile("previous"))
				},
			},
			{
				name: "revoke", config: addonToken(addon, scope+strings.Replace(rotated, "1h", "0s", 1)),
				check: works,
			},
			{name: "privileges", config: addonToken(addon, wider+rotated), check: works},
			{name: "delete"},
		},
	}
}

var _ = register(
	tokenScenario("ccm", "", `extra_privileges = ["Pool.Audit"]`),
	tokenScenario("csi", "pool = \"foreign\"\nstorages = { local-lvm = {} }", "pool = \"foreign\"\nstorages = { ceph-vm = {} }"),
)
