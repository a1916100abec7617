package node_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// A worker's interrupted rebuild is called off and begun again, so only a control plane keeps its donor.
func TestAResumedRebuildOfAControlPlaneReusesItsDonor(t *testing.T) {
	sim, s := start(t)
	s.ExternalEtcd = true
	planes := group("cp", 3, from(localTemplate), on("pve2"), userData("#!/bin/sh\none"), func(n *spec.Node) { n.Role = mark.ControlPlane })
	s.Apply(planes...)
	planes[0] = with(planes[0], userData("#!/bin/sh\ntwo"), rebuilds)
	s.KillApplyAt(pvesim.Fault{Path: "status/shutdown$"}, planes...)
	expect.Same(t, "the VMs after the kill", sim.API.VMNames(), "cp-0", "cp-0-donor", "cp-1", "cp-2")

	for _, write := range sim.WritesDuring(func() { s.Apply(planes...) }) {
		if strings.HasSuffix(write.Path, "/clone") {
			t.Errorf("the template was cloned again: %s", write.Path)
		}
	}
	expect.Same(t, "the VMs", sim.API.VMNames(), "cp-0", "cp-1", "cp-2")
	_, user, _ := guestOf(sim, "cp-0")
	expect.Contains(t, "the user data", user, "two")
}
