package kubesim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeReady reports whether a Node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// syncNodes also brings the items of nodes up to date with what it writes.
func (k *Kubelets) syncNodes(ctx context.Context, kubelets map[string]kubelet, nodes []corev1.Node) error {
	var errs []error
	for name, kubelet := range kubelets {
		var node *corev1.Node
		if i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
			node = &nodes[i]
		}
		if err := k.syncNode(ctx, name, kubelet, node); err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func (k *Kubelets) syncNode(ctx context.Context, name string, kubelet kubelet, node *corev1.Node) error {
	boot, seen := k.registeredBoot[name]
	newBoot := kubelet.running && (!seen || boot != kubelet.vm.BootID)
	var err error
	switch {
	case node == nil && !newBoot: // A kubelet registers only when it starts.
		return nil
	case node == nil:
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}}}
		k.describe(node, kubelet)
		node, err = k.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	case newBoot || NodeReady(node) != kubelet.running:
		k.describe(node, kubelet)
		node, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	if err != nil || !kubelet.running {
		return err
	}
	k.registeredBoot[name] = kubelet.vm.BootID
	if !newBoot && time.Since(k.renewed[name]) < heartbeatInterval {
		return nil
	}
	return k.renewLease(ctx, node)
}

// describe writes what a kubelet reports. The spec, labels and annotations of a Node that is
// taken over stay, a cordon among them.
func (k *Kubelets) describe(node *corev1.Node, kubelet kubelet) {
	now := metav1.Now()
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown",
		Message: "The VM is not running.", LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if kubelet.running {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionTrue, "KubeletReady", "The VM is running."
		vm := kubelet.vm
		node.Status.NodeInfo = corev1.NodeSystemInfo{
			SystemUUID: vm.UUID, BootID: vm.BootID, MachineID: vm.InstallID,
			KubeletVersion: kubelet.version, OperatingSystem: "linux", Architecture: "amd64", OSImage: "pvesim",
		}
		node.Status.Addresses = nil
		for _, address := range vm.Addresses {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()})
		}
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: node.Name})
		node.Status.Capacity = corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(vm.Cores), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(int64(vm.MemoryMiB)<<20, resource.BinarySI),
			corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
		}
		node.Status.Allocatable = node.Status.Capacity
	}
	others := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	node.Status.Conditions = append(others, ready)
}

func (k *Kubelets) renewLease(ctx context.Context, node *corev1.Node) error {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, node.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	} else if err != nil {
		return err
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro()),
	}
	if lease.UID == "" {
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		k.renewed[node.Name] = time.Now()
	}
	return err
}
