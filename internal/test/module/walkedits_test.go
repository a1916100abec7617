package module

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/walkenv"
)

// The refusals that have a way out.
const (
	tooFewStay    = "Too few control planes of prod would stay"
	podsStranded  = "would have nowhere to go"
	addressInUse  = "is still in use"
	volumesErased = "Local volumes on"
)

func (w *walk) kinds() []walkenv.Kind {
	planes := func() int { return len(w.applied.pools["cp"].numbers) }
	workers := func() int { return len(w.applied.nodes(w.applied.workerPools()...)) }
	return []walkenv.Kind{
		{Name: "add workers", Possible: func() bool { return workers() < 4 }, Take: w.addWorker},
		{Name: "remove a worker", Possible: func() bool { return workers() > 1 }, Take: w.removeWorker},
		{Name: "rename a pool", Take: w.renamePool},
		{Name: "grow or shrink the control plane", Take: func() { w.converge(w.renumbered("cp", planes()-1, 3-planes())) }},
		{Name: "swap a control plane", Possible: func() bool { return planes() == 3 }, Take: func() { w.converge(w.renumbered("cp", 1, 1)) }},
		{Name: "swap most control planes", Take: func() {
			n := max(planes()-w.Random.IntN(2), 1)
			w.converge(w.renumbered("cp", n, n), tooFewStay)
		}},
		{Name: "rebuild", Take: func() { w.converge(w.rebuilt(w.rebuildablePool())) }},
		{Name: "bind a local volume, and edit it away", Take: w.threatenVolume},
		{Name: "rotate the tokens", Take: w.rotate},
		{Name: "rebuild while the CCM is dead", Take: w.rebuildWithoutCCM},
	}
}

func (w *walk) workerPool() string { return walkPick(w, w.applied.workerPools()...) }

// rebuildablePool leaves out a lone control plane.
func (w *walk) rebuildablePool() string {
	if len(w.applied.pools["cp"].numbers) > 1 && w.Random.IntN(3) == 0 {
		return "cp"
	}
	return w.workerPool()
}

// renumbered takes some of a pool's nodes out and puts others in, under names that may have been used before.
func (w *walk) renumbered(name string, out, in int) walkConfig {
	return w.applied.with(name, func(pool *walkPool) {
		free := slices.DeleteFunc([]int{1, 2, 3, 4, 5, 6}, func(n int) bool { return slices.Contains(pool.numbers, n) })
		pool.numbers = append(someOf(w.Random, pool.numbers, len(pool.numbers)-out), someOf(w.Random, free, in)...)
		w.Note("%s from %v to %v", name, w.applied.pools[name].numbers, pool.numbers)
	})
}

func (w *walk) rebuilt(name string) walkConfig {
	w.Note("%s is outdated", name)
	return w.applied.with(name, func(pool *walkPool) { pool.revision++ })
}

func (w *walk) freeBlock() int {
	return walkPick(w, slices.DeleteFunc([]int{1, 2, 3}, func(block int) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(w.applied.pools)), func(pool walkPool) bool { return pool.block == block })
	})...)
}

func (w *walk) freePoolName() string {
	return walkPick(w, slices.DeleteFunc([]string{"general", "web", "batch"}, func(name string) bool { return w.applied.pools[name].numbers != nil })...)
}

func (w *walk) addWorker() {
	if len(w.applied.workerPools()) > 1 || w.Random.IntN(2) == 0 {
		w.converge(w.renumbered(w.workerPool(), 0, 1))
		return
	}
	name, block := w.freePoolName(), w.freeBlock()
	w.Note("the new pool %s", name)
	w.converge(w.applied.with(name, func(pool *walkPool) { *pool = walkPool{numbers: []int{1}, block: block} }))
}

func (w *walk) removeWorker() { w.converge(w.renumbered(w.workerPool(), 1, 0)) }

func (w *walk) renamePool() {
	from, to := w.workerPool(), w.freePoolName()
	old := w.applied.pools[from]
	renamed := func(block int) walkConfig {
		return w.applied.with(from, func(pool *walkPool) { pool.numbers = nil }).
			with(to, func(pool *walkPool) { *pool = walkPool{numbers: old.numbers, block: block} })
	}
	w.Note("%s to %s", from, to)
	if w.static {
		w.expectRefusal(w.attempt(renamed(old.block)), addressInUse)
	}
	if len(w.applied.workerPools()) == 1 {
		w.converge(renamed(w.freeBlock()), podsStranded)
	} else {
		w.converge(renamed(w.freeBlock()))
	}
}

// threatenVolume also binds a claim that later edits run into.
func (w *walk) threatenVolume() {
	name := w.workerPool()
	w.bindVolume(walkPick(w, w.applied.nodes(name)...))
	if len(w.applied.nodes(name)) > 1 && w.Random.IntN(2) == 0 {
		w.converge(w.renumbered(name, 1, 0))
	} else {
		w.converge(w.rebuilt(name))
	}
	w.bindVolume(walkPick(w, w.applied.nodes(w.workerPool())...))
}

func (w *walk) bindVolume(node string) {
	claim := fmt.Sprint("data-", w.Random.Uint32())
	w.k.LocalClaim(claim, node, "/var/lib/rancher/k3s/storage/"+claim)
	w.volumes[claim] = localVolume{node, w.guest(node).InstallID}
	w.Note("%s is on %s", claim, node)
}

// rotate does so in an apply that a budget stops, which must leave the add-ons a token that works.
func (w *walk) rotate() {
	next := w.rebuilt(w.poolWithPods())
	next.rotation++
	before := w.addonTokens()
	w.dropVolumesOf(next)
	w.k.Budget(walkApp, walkReplicas)
	w.attempt(next.and(`drain = { timeout = "1s" }`)).ExpectError("could not be drained")
	w.k.DeleteBudget(walkApp)
	w.converge(next)
	for i, token := range w.addonTokens() {
		expect.Equal(w.t, "a Secret keeps its old token", token == before[i], false)
	}
}

func (w *walk) poolWithPods() string {
	hosts := w.k.PodsByNode(walkApp)
	return walkPick(w, slices.DeleteFunc(w.applied.workerPools(), func(name string) bool {
		return !slices.ContainsFunc(w.applied.nodes(name), func(node string) bool { return hosts[node] > 0 })
	})...)
}

// rebuildWithoutCCM wants a failure, and leaves it to the machine's speed at which step the time runs out.
func (w *walk) rebuildWithoutCCM() {
	next := w.rebuilt(w.workerPool())
	w.dropVolumesOf(next)
	w.k.SetCCMDown(true)
	var result *testenv.Result
	_, stops := w.during(func() { result = w.attempt(next.and(`timeouts = { update = "5s" }`)) })
	if result.ExitCode == 0 || len(stops) > 1 {
		w.t.Fatalf("%v were stopped, and %s", stops, result)
	}
	w.k.SetCCMDown(false)
	w.converge(next)
}

// converge applies an edit, and takes the way out of each refusal. It predicts the one for local volumes.
func (w *walk) converge(next walkConfig, refusals ...string) {
	w.t.Helper()
	if len(refusals) > 0 {
		w.expectRefusal(w.attempt(next), refusals...)
		w.converge(w.applied.withNodesOf(next))
	}
	threatened := w.threatenedBy(next)
	if len(threatened) > 0 {
		w.expectRefusal(w.attempt(next), volumesErased)
	}
	if len(threatened) > 0 && w.Random.IntN(2) == 0 {
		w.Note("%v given up", threatened)
		maps.DeleteFunc(w.volumes, func(claim string, _ localVolume) bool { return slices.Contains(threatened, claim) })
		w.attempt(next.and(`drain = { delete_local_volumes = true }`)).ExpectSuccess()
		for _, claim := range threatened {
			w.k.DeleteClaim(claim)
		}
	} else {
		w.dropVolumesOf(next)
		w.attempt(next).ExpectSuccess()
	}
	w.applied = next
}

// threatenedBy lists the claims on nodes that the edit removes or rebuilds.
func (w *walk) threatenedBy(next walkConfig) (claims []string) {
	for _, claim := range slices.Sorted(maps.Keys(w.volumes)) {
		node := w.volumes[claim].node
		pool := strings.Split(node, "-")[1]
		if !slices.Contains(next.nodes(), node) || next.pools[pool].revision != w.applied.pools[pool].revision {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (w *walk) dropVolumesOf(next walkConfig) {
	for _, claim := range w.threatenedBy(next) {
		w.Note("%s deleted", claim)
		w.k.DeleteClaim(claim)
		delete(w.volumes, claim)
	}
}
