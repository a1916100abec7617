package pvesim_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

// atOnce holds n requests to a path until all have arrived, and counts their replies by the first of the texts in each.
func (c *cluster) atOnce(n int, path string, send func(i int) string, texts ...string) map[string]int {
	var arrived, answered sync.WaitGroup
	arrived.Add(n)
	c.Inject(pvesim.Fault{Path: path, Times: n, Before: func() { arrived.Done(); arrived.Wait() }})
	replies := make([]string, n)
	for i := range n {
		answered.Go(func() { replies[i] = send(i) })
	}
	answered.Wait()
	counts := map[string]int{}
	for _, reply := range replies {
		for _, text := range texts {
			if strings.Contains(reply, text) {
				counts[text]++
				break
			}
		}
	}
	return counts
}

func TestOfTenUploadsAtOnceForAnotherHostFourAreCutOff(t *testing.T) {
	t.Parallel()
	w := quickWorld()
	w.TimeScale = 1
	onFakeClock(t, pvesim.Options{World: w}, func(t *testing.T, c *cluster) {
		for host, passed := range map[string]int{"pve1": 10, "pve2": 6} {
			got := c.atOnce(10, "/upload$", func(i int) string { return c.wait(c.sendFile(host, fmt.Sprint(i, ".raw"), []byte("seed"))) }, "OK", "no reply")
			files, _ := filepath.Glob(c.HostRoot(host) + "/var/lib/vz/import/*")
			if got["OK"] != passed || got["no reply"] != 10-passed || len(files) != passed {
				t.Errorf("for %s: %v, and the files %q", host, got, files)
			}
		}
	})
}

func TestACallThatWaitsThirtySecondsForAWorkerGets596(t *testing.T) {
	t.Parallel()
	w := quickWorld()
	w.TimeScale, w.Guests.NoAgent = 0.1, true
	onFakeClock(t, pvesim.Options{World: w}, func(t *testing.T, c *cluster) {
		c.must("POST /nodes/pve1/qemu", "vmid=100", "agent=1")
		c.must("POST " + vm100 + "/status/start")
		// Three workers get through thirty pings of three seconds.
		got := c.atOnce(45, "/ping$", func(int) string { return c.call("POST " + vm100 + "/agent/ping") }, "596", "agent is not running")
		if got["596"] != 15 || got["agent is not running"] != 30 {
			t.Error(got)
		}
		contains(t, c.call("GET "+vm100+"/config"), "agent")
	})
}

func TestOnlyTasksThatOverlapLoseTheirWorker(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	for id := 100; id < 150; id++ {
		c.must("POST /nodes/pve1/qemu", fmt.Sprint("vmid=", id))
	}
	var lost []int
	for id := 200; id < 400; id++ {
		if strings.Contains(c.call("POST /nodes/pve1/qemu", fmt.Sprint("vmid=", id)), "500 got no worker upid") {
			lost = append(lost, id)
		}
	}
	if len(lost) != 6 {
		t.Fatalf("these lost their worker: %v", lost)
	}
	// The id was reserved before the worker was to start.
	contains(t, c.call(fmt.Sprintf("GET /nodes/pve1/qemu/%d/config", lost[0])), `"lock":"create"`)
}
