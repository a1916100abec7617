package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// No call is left out: one that pvesim does not serve is a difference like any other.
func TestSimulatorAnswersAsRecorded(t *testing.T) {
	dir := os.Getenv("PVE_CONFORMANCE_DIR")
	if dir == "" {
		fmt.Println("PVE_CONFORMANCE_DIR is not set: the replay of the recordings and the schema checks did not run")
		return
	}
	files := findRecordings(t, dir)
	// Scenarios mostly wait, so all run at once, whatever -parallel says.
	scores := make([]score, len(files))
	var all sync.WaitGroup
	for i, file := range files {
		folder := filepath.Base(filepath.Dir(file))
		scores[i] = score{name: folder + "/" + strings.TrimSuffix(filepath.Base(file), ".jsonl"), known: map[string]int{}}
		all.Go(func() {
			t.Run(scores[i].name, func(t *testing.T) {
				exchanges := readRecording(t, file)
				scores[i].recorded = len(exchanges)
				newReplay(t, folder, filepath.Join(dir, "schema"), &scores[i]).play(exchanges)
			})
		})
	}
	all.Wait()
	report(scores)
}

func findRecordings(t *testing.T, dir string) []string {
	for _, pattern := range []string{"recorded/*/*.jsonl", "pve-*/*.jsonl"} {
		if files, _ := filepath.Glob(filepath.Join(dir, pattern)); len(files) > 0 {
			onStorages, _ := filepath.Glob(filepath.Join(dir, storageRecordings, "*.jsonl"))
			return append(files, onStorages...)
		}
	}
	t.Fatalf("no recordings under %s/recorded", dir)
	return nil
}

// score says what became of a scenario's exchanges.
type score struct {
	name                             string
	recorded, agreed, differed, racy int
	known                            map[string]int // by reason
}

func report(scores []score) {
	total := score{known: map[string]int{}}
	for _, s := range scores {
		if s.recorded > 0 {
			fmt.Printf("%s: %d/%d\n", s.name, s.agreed, s.recorded)
		}
		total.recorded, total.agreed = total.recorded+s.recorded, total.agreed+s.agreed
		total.differed, total.racy = total.differed+s.differed, total.racy+s.racy
		for reason, n := range s.known {
			total.known[reason] += n
		}
	}
	fmt.Printf("%d of %d recorded exchanges agree (%.1f%%). Of the rest:\n", total.agreed, total.recorded, 100*float64(total.agreed)/float64(max(total.recorded, 1)))
	fmt.Printf("%6d differ for no known reason\n", total.differed)
	fmt.Printf("%6d differ where the recording is marked as one of several possible answers\n", total.racy)
	skipped := total.recorded - total.agreed - total.differed - total.racy
	for _, reason := range slices.Sorted(maps.Keys(total.known)) {
		fmt.Printf("%6d differ as known: %s\n", total.known[reason], reason)
		skipped -= total.known[reason]
	}
	fmt.Printf("%6d were skipped, because their scenario broke off\n", skipped)
}
