package daytwo

import (
	"fmt"
	"slices"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/walkenv"
)

// shortSeed takes every kind of step in few.
const shortSeed = "1"

// walk takes a cluster through random steps, and holds it against a model after each.
type walk struct {
	*world
	*walkenv.Walk
	model
	etcd *provenEtcd
}

func pick[T any](w *walk, from []T) T { return from[w.Random.IntN(len(from))] }

func TestARandomWalkKeepsTheInvariants(t *testing.T) {
	t.Parallel()
	walkenv.EachSeed(t, shortSeed, func(t *testing.T, steps *walkenv.Walk) {
		w := startWalk(t, steps)
		w.converge(edit{})
		kinds := append(w.editKinds(), w.eventKinds()...)
		// From the second deck on, more edits meet a volume or a host that is down.
		frequent := where(kinds, func(k walkenv.Kind) bool { return k.Name == "attach a volume" || k.Name == "fail a host" })
		w.Run(kinds, slices.Concat(kinds, frequent, frequent), w.check)
	})
}

func startWalk(t *testing.T, steps *walkenv.Walk) *walk {
	w := &walk{Walk: steps}
	hosts := 3 + w.Random.IntN(3)
	w.world = newWorld(t, testenv.WithRelease(8), testenv.WithHosts(hosts, 256))
	w.etcd = w.proveEtcd(mostControlPlanes)
	w.model = model{
		planes:  pool{label: "cp", count: 3, memoryMiB: 2048, firstID: pick(w, []int{0, 300})},
		workers: pool{label: "w", count: 2, memoryMiB: 2048, firstID: pick(w, []int{0, 400})},
		underHA: w.Random.IntN(2) == 0, hostOf: map[string]string{},
	}
	for i := range hosts {
		w.up = append(w.up, fmt.Sprint("pve", i+1))
	}
	w.Note("on %d hosts: %+v, %+v, under HA: %t", hosts, w.planes, w.workers, w.underHA)
	t.Cleanup(func() { t.Logf("The nodes were last on %v.", w.hostOf) })
	return w
}
