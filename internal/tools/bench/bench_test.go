package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/test/testenv/need"
)

func TestMain(m *testing.M) {
	meterIfAsked()
	m.Run()
}

// built returns a binary from beside the one that make has built, or else builds it.
func built(t *testing.T, name, source string) string {
	if provider := os.Getenv("TESTENV_PROVIDER"); provider != "" {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(provider), name)); err == nil {
			return path
		}
	}
	path := filepath.Join(t.TempDir(), name)
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, source).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, output)
	}
	return path
}

func TestEveryWorkRunsAndIsMeasured(t *testing.T) {
	need.Program(t, "tofu")
	b, _, err := parse([]string{
		"-runs=1", "-provider", built(t, "terraform-provider-pve", "terraform-provider-pve"),
		"-pvesim", built(t, "pvesim", "terraform-provider-pve/internal/pvesim/cmd/pvesim"),
	})
	if err != nil {
		t.Fatal(err)
	}
	b.sizes = sizes{taskTime: time.Millisecond, hosts: 2, planned: 2, created: 2, manyHosts: 5, many: 3, parallelism: 10, imageMiB: 1}
	rival := b.ours
	rival.Name = "rival"
	b.peers = []contender{rival}
	var out strings.Builder
	if err := b.run(t.Context(), []string{"create", "scale", "upload"}, &out); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]int{
		`(?m)^  pve +[1-9]\d* .* [1-9]\d+ MB$`:   4,
		`(?m)^  rival +[1-9]\d* .* [1-9]\d+ MB$`: 2,
		`(?m)^  (met|MISSED) `:                   7,
		`MISSED +[\d.]+ requests a node`:         1, // Two nodes cannot share out what a run costs.
	} {
		if got := len(regexp.MustCompile(pattern).FindAllString(out.String(), -1)); got != want {
			t.Errorf("%d lines match %s, want %d:\n%s", got, pattern, want, &out)
		}
	}
}

func TestVerdictsFollowTheMeasurements(t *testing.T) {
	took := func(seconds int64) row {
		return row{wall: time.Duration(seconds) * time.Second, peakBytes: seconds * 50e6}
	}
	for i, c := range []struct {
		got  verdict
		want string
	}{
		{againstPeers(took(2), []row{took(9), took(4)}, 2), "met"},
		{againstPeers(took(2), []row{took(9), took(3)}, 2), "MISSED"},
		{againstPeers(took(2), nil, 2), "not run"},
		{atMost("", 1.1, 1.1), "met"},
		{atMost("", 1.11, 1.1), "MISSED"},
		{memoryUnder(took(2), 150), "met"},
		{memoryUnder(median([]row{took(1), took(3), took(2)}), 150), "MISSED"},
	} {
		if c.got.word != c.want {
			t.Errorf("case %d: %v, want %s", i, c.got, c.want)
		}
	}
	if got := median([]row{took(9), took(1), took(2)}).wall; got != 2*time.Second {
		t.Errorf("the median is %v", got)
	}
	if got := targetSizes.forced(); got != 18*time.Second {
		t.Errorf("the tasks force %v", got)
	}
}

func TestAFailedApplyIsRepeatedWithinItsLimitAndOnlyTheFirstIsMeasured(t *testing.T) {
	for _, c := range []struct {
		limit, failures, wantApplies int
		wantError                    bool
	}{{1, 0, 1, false}, {1, 1, 1, true}, {3, 0, 1, false}, {3, 2, 3, false}, {3, 3, 3, true}} {
		applies := 0
		r, err := untilApplied(c.limit, func() (row, error) {
			if applies++; applies <= c.failures {
				return row{requests: applies}, &exec.ExitError{}
			}
			return row{requests: applies}, nil
		})
		if applies != c.wantApplies || r.moreApplies != applies-1 || r.requests != 1 || (err != nil) != c.wantError {
			t.Errorf("%+v: %d applies gave %+v and the error %v", c, applies, r, err)
		}
	}
}

func TestAnApplyThatCouldNotBeMeasuredIsNotRepeated(t *testing.T) {
	r, err := untilApplied(3, func() (row, error) { return row{}, os.ErrNotExist })
	if r.moreApplies != 0 || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%d more applies, and the error %v", r.moreApplies, err)
	}
}

func TestAProviderProcessWithoutAReadingIsAnError(t *testing.T) {
	if cpu, peak, err := total("started\n5 70\nstarted\n6 40\n"); cpu != 11 || peak != 70 || err != nil {
		t.Errorf("%v of CPU, %d bytes, error %v", cpu, peak, err)
	}
	if _, _, err := total("started\n5 70\nstarted\n"); err == nil {
		t.Error("a killed process went unnoticed")
	}
}
