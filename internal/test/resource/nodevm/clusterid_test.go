package nodevm_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAMarkGainsTheClustersIDWithOneWriteAndNoRestart(t *testing.T) {
	sim, ws := start(t)
	const rolls = `rollout = { reboot = true, rebuild = true }`
	ws.Write(single(shared, static, `vm_id = 120`, rolls)).Apply()
	writes := sim.WritesDuring(func() { ws.Write(single(shared, static, `vm_id = 120`, rolls, `cluster_id = "one"`)).Apply() })
	expect.Equal(t, "the number of writes", len(writes), 1)
	expect.Equal(t, "the mark has the id", strings.Contains(sim.API.VM(120).Config["description"], "cluster-id=one"), true)
	ws.ExpectEmptyPlan()
}
