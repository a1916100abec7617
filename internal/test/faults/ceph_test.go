package faults

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/test/testenv"
)

func cephClient(settings string) string {
	return fmt.Sprintf("resource \"pve_ceph_client\" \"one\" {\nname = \"k8s\"\npool = { name = \"k8s\", delete_on_destroy = true, %s }\n}\n", settings)
}

var cephWrites = []string{"auth get-or-create", "auth caps", "auth rm", "config-key set", "config-key rm", "pool init"}

// interceptCeph lets the commands that change Ceph over SSH meet faults.
func interceptCeph(r *rig) {
	const refusal, connectionLost = 1, 255
	for _, program := range []string{"ceph", "rbd"} {
		r.sim.SSH.Handle(program, func(call hostshell.Call) uint32 {
			var fault kind
			if verb := strings.Join(call.Args[:2], " "); slices.Contains(cephWrites, verb) {
				fault = r.aside.meet(program, "/"+strings.ReplaceAll(verb, " ", "/"))
			}
			if fault == refused {
				return refusal
			}
			result := r.sim.RunCeph(program, call.Args...)
			if fault == killed {
				r.killProvider()
			}
			if fault != "" {
				return connectionLost
			}
			_, _ = io.WriteString(call.Stdout, result.Stdout)
			_, _ = io.WriteString(call.Stderr, result.Stderr)
			return uint32(result.Exit)
		})
	}
}

func cephKeyIsInState(r *rig) {
	key := r.ws.Resource("pve_ceph_client.one").Get("key").String()
	if key == "" || !strings.Contains(r.sim.RunCeph("ceph", "auth", "get", "client.k8s").Stdout, key) {
		r.t.Error("the key in the state is not the client's")
	}
}

var _ = register(scenario{
	name: "ceph", resource: "pve_ceph_client",
	world:   func(*testing.T) []testenv.Option { return []testenv.Option{testenv.WithSSH()} },
	arrange: interceptCeph,
	steps: []step{
		{name: "create", config: cephClient(""), check: cephKeyIsInState},
		{
			name: "resize", config: cephClient("size = 2"), check: cephKeyIsInState,
			before: func(r *rig) { r.sim.RunCeph("ceph", "auth", "caps", "client.k8s", "mon", "allow r") },
		},
		{name: "delete"},
	},
})
