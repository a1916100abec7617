package module

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// editor keeps a call of the module from one edit to the next.
type editor struct {
	*world
	lines []string
}

func (w *world) create(lines ...string) *editor {
	e := &editor{w, append([]string{staticCluster, w.loopback()}, lines...)}
	e.edit().AddModule().Run("get")
	w.ws.Apply()
	return e
}

func (e *editor) edit(lines ...string) *testenv.Workspace {
	e.lines = append(e.lines, lines...)
	return e.try()
}

// try writes an edit that the next one forgets.
func (e *editor) try(lines ...string) *testenv.Workspace {
	return e.ws.Write(call(slices.Concat(e.lines, lines)...))
}

// expectRefused wants the apply to fail before any guest has started or stopped.
func (e *editor) expectRefused(args []string, phrases ...string) {
	e.t.Helper()
	boots, stops := e.during(func() { e.ws.Try("apply", args...).ExpectError(phrases...) })
	expect.Same(e.t, "the guests that started or stopped", append(boots, stops...))
}

func without(names ...string) string {
	var entries []string
	for _, name := range names {
		entries = append(entries, fmt.Sprintf("%s = { removed = true }", name))
	}
	return "node_overrides = { " + strings.Join(entries, ", ") + " }"
}

func controlPlane(name string) string {
	return `module.cluster.pve_k8s_node_vm.control_plane["` + name + `"]`
}

func (w *world) initialised(name string) bool {
	return bytes.Contains(w.guest(name).MetaData, []byte("cluster-init"))
}

func TestASwapOfControlPlanesKeepsTheClustersData(t *testing.T) {
	t.Parallel()
	const tooFew = "Too few control planes of prod would stay"
	w := start(t)
	before := inventory(w.Sim)
	// k3s's servers leave etcd through their Nodes, so nothing dials it.
	e := w.create(`distribution = "k3s"`, `etcd = null`, lone, `worker_pools = { a = { count = 1, address_block = 1 } }`)

	// With -target, no condition raises what the plan has held back.
	first := controlPlane("prod-cp-1")
	e.try(`control_plane = { count = 2, ha = false }`, without("prod-cp-1")).UnderEachCLI(func() {
		e.expectRefused([]string{"-target=" + first}, "prod-cp-1 is the last etcd member", "Put it back in the configuration")
	})
	e.try().Run("taint", first)
	e.expectRefused(nil, tooFew, "first add the new control planes", "untaint")
	w.ws.Using(testenv.Terraform)
	e.expectRefused([]string{"-target=" + first}, "prod-cp-1 is the last etcd member", "untaint")
	w.ws.Using(testenv.Tofu).Run("untaint", first)

	e.edit(`control_plane = { count = 3, ha = false }`).Apply()
	e.try(`control_plane = { count = 6, ha = false }`, without("prod-cp-1", "prod-cp-2", "prod-cp-3"), `template = null`, w.image())
	e.expectRefused(nil, tooFew, "Up now: prod-cp-1, prod-cp-2, prod-cp-3")
	e.edit(without("prod-cp-1", "prod-cp-2")).Apply()
	expect.Same(t, "the Nodes", w.k.NodeNames(), "prod-a-1", "prod-cp-3")
	expect.Equal(t, "the last control plane initialised", w.initialised("prod-cp-3"), false)

	// With the last one lost, a new cluster is started only on request.
	w.API.DeleteVM(w.API.VMNamed("prod-cp-3").ID)
	e.expectRefused(nil, "prod-cp-3 would start a new, empty cluster", "prod-a-1", "PVE_NEW_CLUSTER=prod")
	w.ws.Env["PVE_NEW_CLUSTER"] = "prod"
	w.ws.Apply().ExpectWarning("prod-cp-3 starts a new, empty cluster")
	expect.Equal(t, "its successor initialised", w.initialised("prod-cp-3"), true)
	delete(w.ws.Env, "PVE_NEW_CLUSTER")
	boots, _ := w.during(func() { w.ws.Apply("-replace=" + worker("prod-a-1")) })
	expect.Same(t, "the workers that join it", boots, "prod-a-1")

	e.try(`control_plane = { count = 4, ha = false }`, without("prod-cp-1", "prod-cp-2", "prod-cp-3"))
	w.expectCleanDestroy(before)
}
