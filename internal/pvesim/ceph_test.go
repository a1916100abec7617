package pvesim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

const cephPools = "/nodes/pve1/ceph/pool"

// startCeph holds every request against the published schema, where that is at hand.
func startCeph(t *testing.T, release int) *cluster {
	t.Helper()
	options := pvesim.Options{World: quickWorld()}
	options.World.Release = release
	if dir := os.Getenv("PVE_CONFORMANCE_DIR"); dir != "" {
		options.SchemaDir = filepath.Join(dir, "schema")
	}
	c := start(t, options)
	t.Cleanup(func() {
		for _, violation := range c.SchemaViolations() {
			t.Error(violation)
		}
	})
	return c
}

func (c *cluster) rbd(line string) string {
	c.t.Helper()
	result := c.RunCeph("rbd", strings.Fields(line)...)
	if result.Exit != 0 {
		c.t.Fatalf("rbd %s: %s", line, result.Stderr)
	}
	return result.Stdout
}

func TestCephIsDescribedAsEachReleaseDoes(t *testing.T) {
	for release, flag := range map[int]string{8: `"nodelete":"0"`, 9: `"nodelete":false`} {
		c := startCeph(t, release)
		for _, path := range []string{"/cluster/ceph/status", "/nodes/pve2/ceph/status"} {
			contains(t, c.call("GET "+path), quickWorld().Ceph.FSID, "HEALTH_OK", `"addr":"192.0.2.13:3300"`)
		}
		contains(t, c.call("GET /nodes/pve1/ceph/mon"), `"addr":"192.0.2.12:6789/0"`, `"state":"running"`)
		contains(t, c.call("GET /nodes/pve1/ceph/cfg/raw"), `\tpublic_network = 192.0.2.11/24\n`)
		contains(t, c.call("GET /nodes/pve1/ceph/cfg/value", "config-keys=global:public_network;osd:none"), `{"global":{"public-network":"192.0.2.11/24"}}`)
		contains(t, c.call("GET "+cephPools), `"pool_name":"ceph-vm"`, `"crush_rule_name":"replicated_rule"`)
		contains(t, c.call("GET "+cephPools+"/ceph-vm/status", "verbose=1"), flag, `"application_list":["rbd"]`)
		contains(t, c.call("GET "+cephPools+"/none/status"), "500 error with 'osd pool get': mon_cmd failed - unrecognized pool 'none'")
	}
}

func TestAHostWithoutCephSaysSo(t *testing.T) {
	w := quickWorld()
	w.Ceph = nil
	c := start(t, pvesim.Options{World: w})
	contains(t, c.call("GET /cluster/ceph/status"), "500 binary not installed: /usr/bin/ceph-mon")
	contains(t, c.RunCeph("ceph", "fsid").Stderr, "conf_read_file")
}

func TestAMonitorLeavesTheQuorumWithItsHost(t *testing.T) {
	c := startCeph(t, 9)
	if err := c.SetHostDown("pve3", true); err != nil {
		t.Fatal(err)
	}
	contains(t, c.call("GET /cluster/ceph/status"), "MON_DOWN", `"quorum":[0,1]`)
	contains(t, c.call("GET /nodes/pve1/ceph/mon"), `"state":"stopped"`)
}

func TestCreatingACephPoolAgainReconfiguresIt(t *testing.T) {
	c := startCeph(t, 9)
	c.must("POST "+cephPools, "name=k8s", "size=4", "min_size=3", "pg_autoscale_mode=on", "target_size=1T")
	contains(t, c.call("GET "+cephPools+"/k8s/status"), `"size":4`, `"min_size":3`, `"target_size":1099511627776`)
	c.must("POST "+cephPools, "name=k8s")
	contains(t, c.call("GET "+cephPools+"/k8s/status"), `"size":3`, `"min_size":2`, `"pg_autoscale_mode":"warn"`)
	if c.CephPoolInitialized("k8s") {
		t.Error("Proxmox initialised the pool")
	}
	if c.rbd("pool init k8s"); !c.CephPoolInitialized("k8s") {
		t.Error("rbd did not initialise the pool")
	}
}

func TestARefusedSettingLeavesTheCephPoolBehind(t *testing.T) {
	c := startCeph(t, 8)
	contains(t, c.try("POST "+cephPools, "name=k8s", "min_size=5", "crush_rule=ssd"), "Could not set: crush_rule, min_size")
	c.must("PUT "+cephPools+"/k8s", "size=5", "min_size=4")
	contains(t, c.call("GET "+cephPools+"/k8s/status"), `"min_size":4`)
}

func TestDestroyingACephPoolSparesOnlyProxmoxDisks(t *testing.T) {
	c := startCeph(t, 9)
	contains(t, c.rbd("ls ceph-vm"), "base-9001-disk-0")
	contains(t, c.try("DELETE "+cephPools+"/ceph-vm"), "still in use by storage 'ceph-vm'")
	c.must("POST "+cephPools, "name=k8s", "add_storages=1")
	contains(t, c.call("GET /storage"), "k8s")
	c.rbd("create k8s/csi-vol-1 --size 1G")
	c.must("POST /pools", "poolid=team")
	c.must("PUT /pools", "poolid=team", "storage=k8s")
	c.must("DELETE "+cephPools+"/k8s", "remove_storages=1")
	lacks(t, c.call("GET "+cephPools)+c.call("GET /storage"), "k8s")
	c.must("POST "+cephPools, "name=k8s", "add_storages=1")
	lacks(t, c.call("GET /pools/team"), "k8s")
}
