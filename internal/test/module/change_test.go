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
	e := w.create(`distribution = "k3s"`, `etcd = null`, `control_plane = { count = 1, ha = false }`, `worker_pools = { a = { count = 1, address_block = 1 } }`)

	e.try(`control_plane = { count = 2, ha = false }`, without("prod-cp-1"))
	e.expectRefused(nil, tooFew, "first add the new control planes")
	e.expectRefused([]string{"-target=" + controlPlane("prod-cp-1")}, "prod-cp-1", "etcd member")
	e.try().Run("taint", controlPlane("prod-cp-1"))
	e.expectRefused(nil, tooFew, "untaint")
	w.ws.Run("untaint", controlPlane("prod-cp-1"))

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

func TestARenamedPoolKeepsItsPodsAndSharesNoAddress(t *testing.T) {
	t.Parallel()
	pools := func(blocks ...any) string {
		var entries []string
		for pair := range slices.Chunk(blocks, 2) {
			entries = append(entries, fmt.Sprintf("%s = { count = 1, address_block = %d }", pair...))
		}
		return "worker_pools = { " + strings.Join(entries, ", ") + " }"
	}
	const inUse = "The address 192.0.2.61 is still in use"
	w := start(t)
	w.ws.Using(testenv.Terraform)
	e := w.create(`control_plane = { count = 1, ha = false }`, pools("general", 1), `rollout = { replace = true }`)
	w.k.Deployment("shop", 2)

	e.try(pools("web", 1))
	e.expectRefused(nil, inUse, "prod-web-1 would get it while prod-general-1 has it", "would have nowhere to go")
	e.expectRefused([]string{"-target=" + worker("prod-web-1")}, inUse, "(VM ")
	e.try(pools("web", 2))
	e.expectRefused(nil, "The pods of pool general in prod would have nowhere to go", "first add the new nodes")
	e.expectRefused([]string{"-target=module.cluster"}, "would have nowhere to go")

	e.edit(pools("general", 1, "web", 2)).Apply()
	e.try(pools("general", 2, "web", 1))
	e.expectRefused(nil, inUse, "The address 192.0.2.111 is still in use")
	e.expectRefused([]string{"-target=" + worker("prod-web-1")}, inUse, "so it was left as it is")

	// With web to take the pods, another pool may come as general goes.
	e.edit(pools("web", 2, "batch", 3)).Apply()
	w.k.AwaitPods("shop", 2)
	e.edit(pools("web", 1, "batch", 3)).Apply()
	expect.Equal(t, "the address that was freed", w.guest("prod-web-1").Addresses[0].String(), "192.0.2.61")
}
