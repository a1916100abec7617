//go:build e2e

package e2e_test

import "testing"

func TestFiveNodesAreMadeRebuiltCutOffScaledDownAndDestroyed(t *testing.T) {
	c := newCluster(t, 3, 2)
	c.shareAPIAddress()
	controlPlanes, all := []string{cp1, cp2, cp3}, []string{cp1, cp2, cp3, worker1, worker2}

	c.stage("one apply makes three control planes and two workers", c.apply)
	c.stage("the Nodes are their VMs, and the second plan is empty", func() {
		c.expectNodes(all...)
		c.expectFirstBoots(all...)
		c.expectEtcdMembers(controlPlanes...)
		c.workspace.ExpectEmptyPlan()
	})
	c.stage("pods on two nodes reach each other", func() {
		c.deployWeb()
		c.expectTraffic()
	})
	c.stage("every node is rebuilt while a client writes", func() {
		c.Generation++
		if w := c.whileWriting(c.apply); w.failed*10 > len(w.acknowledged) {
			t.Errorf("the API failed %d writes and took only %d", w.failed, len(w.acknowledged))
		}
		c.expectNodes(all...)
		c.expectFirstBoots(all...)
		c.expectEtcdMembers(controlPlanes...)
		c.expectTraffic()
	})
	c.stage("all control planes come back from a power cut", func() {
		c.whileWriting(func() {
			c.cutPower(controlPlanes...)
			c.awaitKubelets(all...)
		})
		c.expectFirstBoots(controlPlanes...)
		c.expectEtcdMembers(controlPlanes...)
		c.expectTraffic()
		c.workspace.ExpectEmptyPlan()
	})
	c.stage("scaling down leaves one control plane and one worker", func() {
		c.ControlPlanes, c.Workers = 1, 1
		c.whileWriting(c.apply)
		c.expectNodes(cp1, worker1)
		c.expectEtcdMembers(cp1)
		c.expectTraffic()
	})
	c.stage("destroy leaves nothing", c.destroy)
}
