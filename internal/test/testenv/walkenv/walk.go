// Package walkenv deals the steps of a seeded random walk.
package walkenv

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Kind is a sort of step, whose details the seed chooses.
type Kind struct {
	Name string
	// Possible is nil for a step that always is.
	Possible func() bool
	Take     func()
}

// Walk is one seed's steps.
type Walk struct {
	Random *rand.Rand
	// Untaken has the names of the kinds that are still to come for the first time.
	Untaken map[string]bool

	t     *testing.T
	steps int
	deck  []Kind
	log   []string
}

// EachSeed runs a subtest for each seed in WALK_SEEDS, which has commas, or else in short. WALK_STEPS
// is each walk's length. Without it a walk ends once it has taken every kind of step.
func EachSeed(t *testing.T, short string, test func(*testing.T, *Walk)) {
	steps, err := strconv.Atoi(cmp.Or(os.Getenv("WALK_STEPS"), "0"))
	if err != nil {
		t.Fatalf("WALK_STEPS: %v", err)
	}
	seeds := strings.Split(cmp.Or(os.Getenv("WALK_SEEDS"), short), ",")
	for _, text := range seeds {
		seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			t.Fatalf("WALK_SEEDS: %v", err)
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			// A parallel subtest waits behind all other tests, and so a lone walk would end long after them.
			if len(seeds) > 1 {
				t.Parallel()
			}
			w := &Walk{Random: rand.New(rand.NewPCG(seed, 0)), Untaken: map[string]bool{}, t: t, steps: steps, log: []string{"0. create"}}
			t.Cleanup(func() {
				t.Logf("WALK_SEEDS=%d WALK_STEPS=%d took these steps:\n%s", seed, len(w.log)-1, strings.Join(w.log, "\n"))
			})
			test(t, w)
		})
	}
}

// Run checks the start and each step. It deals first from kinds, and then from later.
func (w *Walk) Run(kinds, later []Kind, check func()) {
	check()
	for _, k := range kinds {
		w.Untaken[k.Name] = true
	}
	w.deck = w.shuffled(kinds)
	for !w.t.Failed() && (len(w.log) <= w.steps || w.steps == 0 && len(w.Untaken) > 0) {
		next := w.draw(later)
		delete(w.Untaken, next.Name)
		w.log = append(w.log, fmt.Sprintf("%d. %s", len(w.log), next.Name))
		next.Take()
		check()
	}
}

// draw deals from shuffled decks, so that no kind stays away for long. One that is not possible yet waits.
func (w *Walk) draw(kinds []Kind) Kind {
	for {
		if i := slices.IndexFunc(w.deck, func(k Kind) bool { return k.Possible == nil || k.Possible() }); i >= 0 {
			next := w.deck[i]
			w.deck = slices.Delete(w.deck, i, i+1)
			return next
		}
		w.deck = w.shuffled(kinds)
	}
}

func (w *Walk) shuffled(kinds []Kind) []Kind {
	deck := slices.Clone(kinds)
	w.Random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// Note adds to the log's line for this step.
func (w *Walk) Note(format string, args ...any) {
	w.log[len(w.log)-1] += "; " + fmt.Sprintf(format, args...)
}
