package pvesim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

const (
	haResources = "/cluster/ha/resources"
	haGroups    = "/cluster/ha/groups"
	haRules     = "/cluster/ha/rules"
)

// startHA has VMs 100 and up running under HA on the given hosts. Rounds happen only in settle.
func startHA(t *testing.T, release int, hosts ...string) *cluster {
	t.Helper()
	w := quickWorld()
	w.Release = release
	for i, host := range hosts {
		disk := fmt.Sprintf("ceph-vm:vm-%d-disk-0,size=1G", 100+i)
		w.VMs = append(w.VMs, pvesim.VM{ID: 100 + i, Host: host, Config: map[string]string{"scsi0": disk, "boot": "order=scsi0"}})
	}
	c := start(t, pvesim.Options{World: w, HADelay: time.Hour})
	for i := range hosts {
		c.must("POST "+haResources, fmt.Sprintf("sid=%d", 100+i))
	}
	c.settle()
	return c
}

func (c *cluster) settle() {
	for range 12 {
		c.StepHA()
	}
}

// settlesOn takes "host, state" for VMs 100 and up.
func (c *cluster) settlesOn(places ...string) {
	c.t.Helper()
	c.settle()
	status := c.call("GET /cluster/ha/status/current")
	for i, place := range places {
		contains(c.t, status, fmt.Sprintf("vm:%d (%s)", 100+i, place))
		host, state, _ := strings.Cut(place, ", ")
		if vm, up := c.Guest(100 + i); up != (state == "started") || (up && vm.Host != host) {
			c.t.Errorf("VM %d: up is %t on %q, want %s", 100+i, up, vm.Host, place)
		}
	}
}

func (c *cluster) switchHost(name, position string) {
	c.t.Helper()
	contains(c.t, c.send("POST", "/sim/hosts/"+name+"/"+position, "", nil), "null")
}

// prefer pins a VM in the way of the cluster's release.
func (c *cluster) prefer(sid, nodes string, strict, failback int) {
	c.t.Helper()
	if strings.Contains(c.call("GET /version"), `"release":"9`) {
		c.must("PUT "+haResources+"/"+sid, fmt.Sprint("failback=", failback))
		c.must("POST "+haRules, "rule=r"+sid[3:], "type=node-affinity", "resources="+sid, "nodes="+nodes, fmt.Sprint("strict=", strict))
		return
	}
	c.must("POST "+haGroups, "group=g"+sid[3:], "nodes="+nodes, fmt.Sprint("restricted=", strict), fmt.Sprint("nofailback=", 1-failback))
	c.must("PUT "+haResources+"/"+sid, "group=g"+sid[3:])
}

func TestRecoveryFollowsPrioritiesAndFailback(t *testing.T) {
	for _, release := range []int{8, 9} {
		t.Run(fmt.Sprint(release), func(t *testing.T) {
			c := startHA(t, release, "pve1", "pve1", "pve1", "pve1")
			c.prefer("vm:100", "pve1:3,pve2:2,pve3:1", 0, 1)
			c.prefer("vm:101", "pve1:3,pve2:2,pve3:1", 0, 0)
			c.prefer("vm:102", "pve1", 1, 1)
			c.switchHost("pve1", "down")
			c.settlesOn("pve2, started", "pve2, started", "pve1, recovery", "pve3, started")
			c.switchHost("pve1", "up")
			c.settlesOn("pve1, started", "pve2, started", "pve1, started", "pve3, started")
		})
	}
}

func TestNothingIsRecoveredWithoutQuorum(t *testing.T) {
	c := startHA(t, 9, "pve1")
	c.switchHost("pve1", "down")
	c.switchHost("pve2", "down")
	c.settle()
	contains(t, c.call("GET /cluster/ha/status/current"), "No quorum", "vm:100 (pve1, started)")
	c.switchHost("pve2", "up")
	c.settlesOn("pve2, started")
}

func TestANegativeRuleBlocksRecoveryUntilItIsDisabled(t *testing.T) {
	c := startHA(t, 9, "pve1", "pve2", "pve3")
	c.must("POST "+haRules, "rule=apart", "type=resource-affinity", "affinity=negative", "resources=vm:100,vm:101,vm:102")
	c.switchHost("pve3", "down")
	c.settlesOn("pve1, started", "pve2, started", "pve3, recovery")
	c.must("PUT "+haRules+"/apart", "type=resource-affinity", "disable=1")
	c.settlesOn("pve1, started", "pve2, started", "pve1, started")
}

func TestAPositiveRuleMovesVMsTogether(t *testing.T) {
	c := startHA(t, 9, "pve1", "pve1")
	c.must("POST "+haRules, "rule=together", "type=resource-affinity", "affinity=positive", "resources=vm:100,vm:101")
	boot := c.booted(100).BootID
	contains(t, c.call("POST "+haResources+"/vm:100/relocate", "node=pve3"), `"comigrated-resources":["vm:101"]`)
	c.settlesOn("pve3, started", "pve3, started")
	if c.booted(100).BootID == boot {
		t.Error("the relocated VM was not restarted")
	}
}

func TestAVMWithALocalDiskEndsInErrorAndMustBeDisabled(t *testing.T) {
	c := startHA(t, 9, "pve1")
	c.must("POST "+vm100+"/config", "scsi1=local-lvm:1")
	c.switchHost("pve1", "down")
	c.settlesOn("pve2, error")
	const moved = "/nodes/pve2/qemu/100"
	contains(t, c.call("GET /nodes/pve2/tasks", "typefilter=qmigrate"), "migration aborted")
	contains(t, c.call("PUT "+haResources+"/vm:100", "state=started"), "must be disabled and fixed first")
	contains(t, c.try("POST "+moved+"/status/start"), "exit code 255")
	c.must("PUT "+haResources+"/vm:100", "state=disabled")
	c.settlesOn("pve2, disabled")
	c.must("POST "+moved+"/config", "delete=scsi1")
	c.must("POST " + moved + "/status/start")
	c.settlesOn("pve2, started")
}

func TestAFailedStartIsRetriedAndThenRelocated(t *testing.T) {
	w := quickWorld()
	w.Hosts[0].Bridges = nil
	c := start(t, pvesim.Options{World: w, HADelay: time.Hour})
	c.must(cloneShared, "newid=100", "full=1")
	c.must("POST "+haResources, "sid=vm:100", "max_restart=2")
	c.settlesOn("pve2, started")
	if n := strings.Count(c.call("GET /nodes/pve1/tasks", "typefilter=qmstart"), "does not exist"); n != 3 {
		t.Errorf("%d failed starts, want 3", n)
	}
}

func TestHARestartsAGuestUnlessItIsIgnored(t *testing.T) {
	c := startHA(t, 9, "pve1")
	c.PowerOffGuest(100)
	c.settlesOn("pve1, started")
	c.must("POST " + vm100 + "/status/reboot")
	await.For(t, "the request to HA", func() bool { return strings.Contains(c.call("GET /nodes/pve1/tasks"), "hastart") })
	contains(t, c.call("GET "+vm100+"/status/current"), `"status":"stopped"`)
	c.settlesOn("pve1, started")

	c.SetGuestBehaviour("", pvesim.GuestBehaviour{IgnoresShutdown: true})
	c.must("POST "+vm100+"/status/shutdown", "timeout=1")
	await.For(t, "HA to stop the VM", func() bool {
		c.StepHA()
		return strings.Contains(c.call("GET /cluster/ha/status/current"), "(pve1, stopped)")
	})
	contains(t, c.call("GET "+haResources+"/vm:100"), `"state":"stopped"`)

	c.must("PUT "+haResources+"/vm:100", "state=ignored")
	c.settle()
	contains(t, c.call("POST "+vm100+"/status/start"), "qmstart")
	c.PowerOffGuest(100)
	c.settlesOn("pve1, ignored")
}

func TestTheManagerRunsByItselfAndRecoversAHostThatItNeverSaw(t *testing.T) {
	onFakeClock(t, pvesim.Options{HADelay: 5 * time.Millisecond, TaskTime: 20 * time.Millisecond}, func(t *testing.T, c *cluster) {
		c.must(cloneShared, "newid=100", "full=1")
		c.switchHost("pve1", "down")
		c.must("POST "+haResources, "sid=vm:100")
		if host := c.booted(100).Host; host != "pve2" {
			t.Errorf("the VM runs on %s", host)
		}
	})
}

func TestUpgradeTurnsGroupsIntoRulesOnceEveryHostIsUp(t *testing.T) {
	c := startHA(t, 8, "pve1", "pve1")
	c.prefer("vm:100", "pve2:0,pve1:2", 1, 0)
	c.prefer("vm:101", "pve1", 0, 1)
	c.must("POST "+haGroups, "group=empty", "nodes=pve1")
	c.switchHost("pve3", "down")
	c.Upgrade()
	c.settle()
	contains(t, c.call("GET "+haGroups), "g100", "empty")
	contains(t, c.call("GET "+haRules), "ha-group-g100")
	contains(t, c.call("PUT "+haRules+"/ha-group-g100", "type=node-affinity", "nodes=pve1"), "have not been migrated yet")

	c.switchHost("pve3", "up")
	c.settlesOn("pve1, started", "pve1, started")
	contains(t, c.call("GET "+haGroups), "have been migrated")
	contains(t, c.call("GET "+haRules+"/ha-group-g100"), `"nodes":"pve1:2,pve2"`, `"strict":1`, `"resources":"vm:100"`, "Generated from HA group 'g100'.")
	lacks(t, c.call("GET "+haRules), "empty")
	contains(t, c.call("GET "+haResources+"/vm:100"), `"failback":0`)
	lacks(t, c.call("GET "+haResources+"/vm:101"), "failback")
	lacks(t, c.call("GET /cluster/ha/status/current"), `"group"`)
}

func TestARuleWhoseResourcesAreNullIsRefused(t *testing.T) {
	c := startHA(t, 9, "pve1", "pve1")
	for _, rule := range []string{"one", "two"} {
		c.must("POST "+haRules, "rule="+rule, "type=resource-affinity", "affinity=positive", "resources=vm:100,vm:101")
	}
	body := strings.NewReader(`{"type": "resource-affinity", "resources": null}`)
	contains(t, c.send("PUT", "/api2/json"+haRules+"/two", "application/json", body), "Rule 'two' is invalid")
}

func TestAVMStartsOnAHostThatTheManagerFirstSeesAfterItMovedThere(t *testing.T) {
	c := startHA(t, 9)
	c.switchHost("pve3", "down")
	c.must(cloneShared, "newid=100")
	c.must("POST "+haResources, "sid=100", "state=stopped")
	c.settlesOn("pve1, stopped")
	c.MoveConfigFile(100, "pve3")
	c.must("PUT "+haResources+"/vm:100", "state=started")
	c.settle()
	c.switchHost("pve3", "up")
	c.settlesOn("pve3, started")
}
