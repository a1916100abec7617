package kubeenv

import (
	"fmt"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

// Boot makes up a VM with a new UUID, and returns when its Node is Ready.
func (c *Cluster) Boot(name string) guest.VM {
	c.t.Helper()
	return c.BootVM(guest.VM{Hostname: name, UUID: uuid.NewString(), InstallID: uuid.NewString(), Cores: 2, MemoryMiB: 2048})
}

// BootVM boots vm with a new boot id, and returns when its Node is Ready.
func (c *Cluster) BootVM(vm guest.VM) guest.VM {
	c.t.Helper()
	vm.BootID = uuid.NewString()
	c.Booted(vm)
	await.For(c.t, "Node "+vm.Hostname+" to register", func() bool {
		node := c.Node(kubesim.NodeName(vm))
		return node != nil && node.Status.NodeInfo.BootID == vm.BootID && kubesim.NodeReady(node)
	})
	return vm
}

// Stop powers vm off, and returns when its Node is not Ready or is gone.
func (c *Cluster) Stop(vm guest.VM) {
	c.t.Helper()
	c.Stopped(vm)
	await.For(c.t, "Node "+vm.Hostname+" to go down", func() bool { return !c.Ready(kubesim.NodeName(vm)) })
}

// Node returns the Node of that name, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.must(err)
	return node
}

// Ready reports whether the Node exists and is Ready.
func (c *Cluster) Ready(name string) bool {
	c.t.Helper()
	node := c.Node(name)
	return node != nil && kubesim.NodeReady(node)
}

// AwaitReady returns when all the named Nodes are Ready.
func (c *Cluster) AwaitReady(names ...string) {
	c.t.Helper()
	for _, name := range names {
		await.For(c.t, "Node "+name+" to be Ready", func() bool { return c.Ready(name) })
	}
}

// NodeNames lists the Nodes in order.
func (c *Cluster) NodeNames() []string {
	c.t.Helper()
	nodes, err := c.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return names
}

// Taints lists a Node's taints in order, as key=value:Effect.
func (c *Cluster) Taints(name string) []string {
	c.t.Helper()
	var taints []string
	for _, taint := range c.Node(name).Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	slices.Sort(taints)
	return taints
}

// AwaitTaints returns when a Node has exactly these taints, given in order.
func (c *Cluster) AwaitTaints(name string, taints ...string) {
	c.t.Helper()
	await.For(c.t, fmt.Sprintf("Node %s to have the taints %q", name, taints), func() bool {
		return c.Node(name) != nil && slices.Equal(c.Taints(name), taints)
	})
}
