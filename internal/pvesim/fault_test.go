package pvesim_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
)

func TestRefusalAppliesAsOftenAsAsked(t *testing.T) {
	c := start(t, pvesim.Options{})
	c.Inject(pvesim.Fault{Method: "POST", Path: "^/pools$", Times: 1, Status: 596, Message: "Connection timed out"})
	contains(t, c.call("POST /pools", "poolid=a"), "596 Connection timed out")
	c.must("POST /pools", "poolid=a")
}

func TestDroppedReplyStillTakesEffect(t *testing.T) {
	c := start(t, pvesim.Options{})
	remove := c.Inject(pvesim.Fault{Path: "^/pools$", DropReply: true})
	contains(t, c.call("POST /pools", "poolid=a"), "no reply")
	remove()
	contains(t, c.call("GET /pools"), `"a"`)
}

func TestFailedCloneLeavesNothingAndWarningsSucceed(t *testing.T) {
	c := start(t, pvesim.Options{})
	c.Inject(pvesim.Fault{Path: "/clone$", Times: 1, FailTask: "disk on fire"})
	c.Inject(pvesim.Fault{Path: "/clone$", Times: 1, TaskWarnings: []string{"smoke"}})
	contains(t, c.try(cloneShared, "newid=100", "full=1"), "disk on fire")
	lacks(t, c.call("GET /nodes/pve1/storage/ceph-vm/content"), "vm-100")
	contains(t, c.try(cloneShared, "newid=100", "full=1"), "WARNINGS: 1")
}

func TestHeldCloneLosesItsIDToAStranger(t *testing.T) {
	c := start(t, pvesim.Options{})
	release := make(chan struct{})
	c.Inject(pvesim.Fault{Path: "/clone$", HoldTask: release})
	clone := c.call(cloneShared, "newid=100")
	c.must("POST /nodes/pve2/qemu", "vmid=100", "name=stranger")
	close(release)
	contains(t, c.wait(clone), "File exists")
	contains(t, c.call("GET /nodes/pve2/qemu/100/config"), "stranger")
}

func TestCloneThatDiesWithItsHostStaysLocked(t *testing.T) {
	c := start(t, pvesim.Options{})
	c.Inject(pvesim.Fault{Path: "/clone$", HoldTaskMidway: make(chan struct{})})
	clone := c.call(cloneShared, "newid=100", "full=1", "name=half")
	contains(t, c.call("PUT /nodes/pve1/qemu/9001/config", "cores=1"), "can't lock file")

	c.send(http.MethodPost, "/sim/hosts/pve1/down", "", nil)
	contains(t, c.call("GET "+vm100+"/config"), "595")
	c.send(http.MethodPost, "/sim/hosts/pve1/up", "", nil)
	contains(t, c.wait(clone), "unexpected status")
	contains(t, c.call("GET "+vm100+"/config"), `"lock":"clone"`, `"name":"half"`)
	contains(t, c.try("DELETE "+vm100), "VM is locked (clone)")
}

func TestParallelClonesWithSlowTasksAllSucceed(t *testing.T) {
	w := quickWorld()
	w.TimeScale = 1
	onFakeClock(t, pvesim.Options{World: w, TaskTime: 50 * time.Millisecond}, func(t *testing.T, c *cluster) {
		var all sync.WaitGroup
		for id := 100; id < 110; id++ {
			all.Go(func() { contains(t, c.try(cloneShared, fmt.Sprint("newid=", id), "full=1", "target=pve2"), "OK") })
		}
		all.Wait()
		contains(t, c.call("GET /cluster/nextid"), "110")
	})
}
