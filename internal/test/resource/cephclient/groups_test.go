package cephclient_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestOnlyAPoolThatScalesStartsWithFewPlacementGroups(t *testing.T) {
	sim := start(t)
	fixed := strings.Replace(client("fixed", `name = "fixed", autoscale = false`), `"a"`, `"b"`, 1)
	sim.Workspace(t).Write(client("scales", `name = "scales"`) + fixed).Apply()
	for pool, groups := range map[string]string{"scales": "32", "fixed": "128"} {
		expect.Equal(t, "the pool "+pool, ceph(t, sim, "osd", "pool", "get", pool, "pg_num"), "pg_num: "+groups+"\n")
	}
}
