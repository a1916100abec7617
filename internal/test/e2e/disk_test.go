//go:build e2e

package e2e_test

import "testing"

// The control plane is in namespaces here too, since emulation is too slow for kubeadm's time limits.
func TestAWorkerBootsThroughFirmwareFromAPreparedDisk(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.guests.emulates = func(name string) bool { return name != cp1 }
	c.APIEndpoint = "10.20.0.11"
	c.Network = network{Addressing: "static", CIDR: "10.20.0.0/24", Gateway: gateway, DNS: []string{gateway}}
	c.Image.Prepare = &prepare{
		UserData: "#!/bin/sh\ncat /etc/machine-id >>/etc/prepared-by\n", Address: "10.20.0.2/24", Gateway: gateway, DNS: c.Network.DNS,
	}

	c.stage("one apply prepares a template, and makes a control plane and a worker", c.apply)
	c.stage("the worker has its address, all of its disk, and no identity of the template's", func() {
		c.expectNodes(cp1, worker1)
		c.expectFirstBoots(cp1, worker1)
		c.expectBootstrapsEnded(cp1, worker1)
		c.expect("its address", c.address(worker1), "10.20.0.61")
		c.expect("its root's size", c.shell(worker1, "df --block-size=G --output=size / | tail -n 1"), "8G")
		c.expect("its machine id and the template's", c.shell(worker1, "sort -u /etc/prepared-by /etc/machine-id | wc -l"), "2")
		c.workspace.ExpectEmptyPlan()
	})
	c.stage("pods on both nodes reach each other", func() {
		c.deployWeb()
		c.expectTraffic()
	})
	c.stage("a power cut does not run first boot again", func() {
		const identity = "cat /etc/machine-id /etc/ssh/ssh_host_*.pub; stat -c '%n %y' /etc/kubernetes/kubelet.conf"
		before := c.shell(worker1, identity)
		c.cutPower(worker1)
		c.awaitKubelets(worker1)
		c.expectFirstBoots(worker1)
		c.expect("its identity", c.shell(worker1, identity), before)
		c.expect("its forwarding", c.shell(worker1, "sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"), "1\n1")
	})
	c.stage("destroy leaves nothing", c.destroy)
}
