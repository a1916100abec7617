//go:build e2e

package e2e_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

// expectNodes wants these Nodes and no others, each Ready and each the guest of its VM.
func (c *cluster) expectNodes(names ...string) {
	var nodes *corev1.NodeList
	eventually(c.t, "Ready nodes", func() (err error) {
		if nodes, err = c.kube.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{}); err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if !slices.Contains(names, node.Name) {
				c.t.Fatalf("Node %s should not exist", node.Name)
			}
			if !kubesim.NodeReady(&node) {
				return fmt.Errorf("%s is not Ready", node.Name)
			}
		}
		return nil
	})
	if len(nodes.Items) != len(names) || len(c.guests.Running()) != len(names) {
		c.t.Fatalf("%d Nodes and %d running guests, want %v", len(nodes.Items), len(c.guests.Running()), names)
	}
	for _, node := range nodes.Items {
		vm := c.API.VMNamed(node.Name)
		c.expect(node.Name+": provider id", node.Spec.ProviderID, fmt.Sprint("proxmox://pve-dc1/", vm.ID))
		c.expect(node.Name+": system UUID", node.Status.NodeInfo.SystemUUID, vm.Option("smbios1", "uuid"))
		c.expect(node.Name+": kubelet", node.Status.NodeInfo.KubeletVersion, "v1.34.3")
		if !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addresses[node.Name]}) {
			c.t.Errorf("%s has the addresses %v, want %s", node.Name, node.Status.Addresses, addresses[node.Name])
		}
	}
}

// expectFirstBoots wants guests that ran the user's own cloud-config once, on a copy of the
// prepared disk, and that share no machine id with it or with each other.
func (c *cluster) expectFirstBoots(names ...string) {
	for _, name := range names {
		c.expect(name+": cloud-init", c.shell(c.t, name, "cloud-init status --wait | tail -n 1"), "status: done")
		c.expect(name+": runs of the user's command", c.shell(c.t, name, "cat /var/log/first-boots"), "ran")
	}
	ids := strings.Fields(c.shell(c.t, names[0], "cat /etc/prepared-by"))
	for _, name := range names {
		ids = append(ids, c.shell(c.t, name, "cat /etc/machine-id"))
	}
	if slices.Sort(ids); len(ids) != 1+len(names) || len(slices.Compact(slices.Clone(ids))) != len(ids) {
		c.t.Errorf("the template and %v have the machine ids %v", names, ids)
	}
}

func (c *cluster) coldStartWorker() {
	const identity = "cat /etc/machine-id /etc/ssh/ssh_host_*.pub; stat -c '%n %y' /etc/kubernetes/kubelet.conf"
	before := c.shell(c.t, worker, identity)
	lastBoot := c.shell(c.t, worker, "cat /proc/sys/kernel/random/boot_id")

	vm := c.API.VMNamed(worker)
	c.API.Do("POST", vm.Path()+"/status/shutdown", "timeout=600")
	eventually(c.t, "the worker to power off", func() error {
		if c.guests.Running()[vm.ID] != nil {
			return fmt.Errorf("it runs")
		}
		return nil
	})
	c.API.Power(vm.ID, "start")
	eventually(c.t, "the worker's kubelet to report", func() error {
		node, err := c.kube.CoreV1().Nodes().Get(c.t.Context(), worker, metav1.GetOptions{})
		if err == nil && (node.Status.NodeInfo.BootID == lastBoot || !kubesim.NodeReady(node)) {
			err = fmt.Errorf("its status is %v", node.Status.Conditions)
		}
		return err
	})
	c.expectFirstBoots(worker)
	c.expect("the worker's identity", c.shell(c.t, worker, identity), before)
	c.expect("the worker's forwarding", c.shell(c.t, worker, "sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"), "1\n1")
	c.expectNodes(first, worker)
}

func (c *cluster) expect(what, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
