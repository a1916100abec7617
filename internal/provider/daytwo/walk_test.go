package daytwo

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/testenv"
)

// shortSeed takes every kind of step in few.
const shortSeed = "1"

// kind is a sort of step, whose details the seed chooses.
type kind struct {
	name     string
	possible func() bool
	take     func()
}

func always() bool { return true }

// walk takes a cluster through random steps, and holds it against a model after each.
type walk struct {
	*world
	model
	etcd    *provenEtcd
	random  *rand.Rand
	deck    []kind
	untaken map[string]bool
	journal []string
}

func pick[T any](w *walk, from []T) T { return from[w.random.IntN(len(from))] }

// WALK_SEEDS lists the seeds, with commas. WALK_STEPS is each walk's length; without it a walk ends
// once it has taken every kind of step.
func TestARandomWalkKeepsTheInvariants(t *testing.T) {
	t.Parallel()
	steps, err := strconv.Atoi(cmp.Or(os.Getenv("WALK_STEPS"), "0"))
	if err != nil {
		t.Fatalf("WALK_STEPS: %v", err)
	}
	for text := range strings.SplitSeq(cmp.Or(os.Getenv("WALK_SEEDS"), shortSeed), ",") {
		seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			t.Fatalf("WALK_SEEDS: %v", err)
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { startWalk(t, seed).run(steps) })
	}
}

func startWalk(t *testing.T, seed uint64) *walk {
	w := &walk{untaken: map[string]bool{}, random: rand.New(rand.NewPCG(seed, 0))}
	hosts := 3 + w.random.IntN(3)
	w.world = start(t, testenv.WithRelease(8), testenv.WithHosts(hosts, 256))
	w.etcd = w.proveEtcd(mostControlPlanes)
	w.model = model{
		planes:  pool{label: "cp", count: 3, memoryMiB: 2048, firstID: pick(w, []int{0, 300})},
		workers: pool{label: "w", count: 2, memoryMiB: 2048, firstID: pick(w, []int{0, 400})},
		underHA: w.random.IntN(2) == 0, hostOf: map[string]string{},
	}
	for i := range hosts {
		w.up = append(w.up, fmt.Sprint("pve", i+1))
	}
	w.journal = []string{fmt.Sprintf("0. create on %d hosts: %+v, %+v, under HA: %t", hosts, w.planes, w.workers, w.underHA)}
	t.Cleanup(func() {
		t.Logf("WALK_SEEDS=%d WALK_STEPS=%d took these steps:\n%s\nThe nodes were last on %v.", seed, len(w.journal)-1, strings.Join(w.journal, "\n"), w.hostOf)
	})
	return w
}

func (w *walk) run(steps int) {
	w.converge(edit{})
	w.check()
	kinds := append(w.editKinds(), w.eventKinds()...)
	for _, k := range kinds {
		w.untaken[k.name] = true
	}
	w.deck = w.shuffled(kinds)
	// From the second deck on, more edits meet a volume or a host that is down.
	frequent := where(kinds, func(k kind) bool { return k.name == "attach a volume" || k.name == "fail a host" })
	kinds = slices.Concat(kinds, frequent, frequent)
	for !w.t.Failed() && (len(w.journal) <= steps || steps == 0 && len(w.untaken) > 0) {
		next := w.draw(kinds)
		delete(w.untaken, next.name)
		w.journal = append(w.journal, fmt.Sprintf("%d. %s", len(w.journal), next.name))
		next.take()
		w.check()
	}
}

// draw deals from shuffled decks, so that no kind stays away for long. One that is not possible yet waits.
func (w *walk) draw(kinds []kind) kind {
	for {
		if i := slices.IndexFunc(w.deck, func(k kind) bool { return k.possible() }); i >= 0 {
			next := w.deck[i]
			w.deck = slices.Delete(w.deck, i, i+1)
			return next
		}
		w.deck = w.shuffled(kinds)
	}
}

func (w *walk) shuffled(kinds []kind) []kind {
	deck := slices.Clone(kinds)
	w.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// note adds to the journal's line for this step.
func (w *walk) note(format string, args ...any) {
	w.journal[len(w.journal)-1] += "; " + fmt.Sprintf(format, args...)
}
