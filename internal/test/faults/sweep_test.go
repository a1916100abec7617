package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
)

// The size of the sample. Learning a scenario's writes costs as much as a case.
const (
	sampledScenarios = 5
	sampledCases     = 2
)

// trial is one case: a fault at one write of one step.
type trial struct {
	step  int
	write write
	kind  kind
}

func TestEveryWriteSurvivesAFault(t *testing.T) {
	t.Parallel()
	chosen, counts := scenarios, &tally{}
	whole := os.Getenv("FAULTS") == "all" || strings.Contains(flag.Lookup("test.run").Value.String(), "/")
	var seed uint64
	if whole {
		t.Cleanup(func() { counts.print(t) })
	} else {
		seed = sampleSeed(t)
		chosen = sample(scenarios, sampledScenarios, seed)
	}
	for i, s := range chosen {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			trials, outcomes := s.runUndisturbed(t)
			if !whole {
				trials = sample(trials, sampledCases, seed+uint64(i))
			}
			for _, c := range trials {
				t.Run(fmt.Sprintf("%s/%s/%s", s.steps[c.step].name, c.write, c.kind), func(t *testing.T) {
					t.Parallel()
					imported := false
					t.Cleanup(func() { counts.add(s.resource, c.kind, imported, s.byHand.covers(c), t.Failed()) })
					imported = s.run(t, c, outcomes[c.step])
				})
			}
		})
	}
}

// runUndisturbed finds the scenario's cases, and what each step leaves behind.
func (s scenario) runUndisturbed(t *testing.T) (trials []trial, outcomes []outcome) {
	r := s.start(t)
	for i, step := range s.steps {
		r.prepare(step)
		r.aside.begin(write{}, "")
		writes := append(writesOf(r.sim.WritesDuring(func() { r.ws.Apply() })), r.aside.end()...)
		r.follow(step)
		r.awaitTasks()
		outcomes = append(outcomes, r.outcome())
		if step.check != nil {
			step.check(r)
		}
		if step.given {
			continue
		}
		if len(writes) == 0 {
			t.Fatalf("the step %s writes nothing", step.name)
		}
		for _, w := range writes {
			for _, k := range kinds {
				if k != taskFailed || w.startsTask {
					trials = append(trials, trial{i, w, k})
				}
			}
		}
	}
	return trials, outcomes
}

func (s scenario) run(t *testing.T, c trial, want outcome) (imported bool) {
	r := s.start(t)
	for _, earlier := range s.steps[:c.step] {
		r.prepare(earlier)
		r.ws.Apply()
		r.follow(earlier)
	}
	step := s.steps[c.step]
	r.prepare(step)
	output := r.applyWith(c.write, c.kind)
	if s.byHand.covers(c) {
		s.byHand.follow(r, output)
	}
	imported = r.converge()
	r.follow(step)
	r.awaitTasks()
	if differences := r.differencesFrom(want); len(differences) > 0 {
		t.Errorf("Proxmox differs from the undisturbed run:\n%s", strings.Join(differences, "\n"))
	}
	if step.check != nil {
		step.check(r)
	}
	return imported
}

func (r *rig) follow(s step) {
	if s.after != nil {
		s.after(r)
	}
}

func sampleSeed(t *testing.T) uint64 {
	seed := uint64(1) // Fixed, so that one commit always meets the same cases.
	if text := os.Getenv("FAULTS_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("FAULTS_SEED must be a number: %v", err)
		}
	}
	t.Logf("repeat this sample with FAULTS_SEED=%d", seed)
	return seed
}

func sample[T any](all []T, size int, seed uint64) []T {
	all = slices.Clone(all)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(size, len(all))]
}

// tally counts cases by resource and column.
type tally struct {
	mu   sync.Mutex
	rows map[string]map[string]int
}

func (c *tally) add(resource string, k kind, imported, byHand, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows == nil {
		c.rows = map[string]map[string]int{}
	}
	for _, row := range []string{resource, "total"} {
		if c.rows[row] == nil {
			c.rows[row] = map[string]int{}
		}
		for column, counts := range map[string]bool{string(k): true, "cases": true, "by-import": imported, "by-hand": byHand, "failed": failed} {
			if counts {
				c.rows[row][column]++
			}
		}
	}
}

func (c *tally) print(t *testing.T) {
	if len(c.rows) == 0 {
		t.Error("no case ran")
		return
	}
	columns := []string{string(refused), string(replyLost), string(taskFailed), string(killed), "cases", "by-import", "by-hand", "failed"}
	text := "\t" + strings.Join(columns, "\t") + "\n"
	for _, row := range slices.Sorted(maps.Keys(c.rows)) {
		text += row
		for _, column := range columns {
			text += fmt.Sprint("\t", c.rows[row][column])
		}
		text += "\n"
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, text)
	if err := table.Flush(); err != nil {
		t.Error(err)
	}
}
