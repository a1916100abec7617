package health

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
)

func TestVMsAndNodesAreJoinedIntoPeers(t *testing.T) {
	vm := func(name, uuid string) Peer { return Peer{Identity: kubenode.Identity{Name: name, UUID: uuid}} }
	onDeadHost := func(name string) Peer {
		return Peer{Identity: kubenode.Identity{Name: name}, HostDown: true, ControlPlane: true, WhyDown: "host down"}
	}
	node := func(name, uuid string, ready corev1.ConditionStatus, labels ...string) (n corev1.Node) {
		n.Name, n.Status.NodeInfo.SystemUUID, n.Labels = name, uuid, map[string]string{}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		for _, label := range labels {
			n.Labels[label] = ""
		}
		return n
	}
	const controlPlane = "node-role.kubernetes.io/control-plane"
	for name, test := range map[string]struct {
		vms   []Peer
		nodes []corev1.Node
		// want has each peer's name, whether it is a control plane, and why it is down.
		want []string
	}{
		"a VM with its Node":            {[]Peer{vm("a", "1")}, []corev1.Node{node("a", "1", "True")}, []string{"a false "}},
		"a Node under another name":     {[]Peer{vm("a", "1")}, []corev1.Node{node("b", "1", "False")}, []string{"b false " + NotReady}},
		"another machine's Node":        {[]Peer{vm("a", "1")}, []corev1.Node{node("a", "2", "True")}, []string{"a false it has no Node"}},
		"someone else's worker":         {nil, []corev1.Node{node("a", "1", "False")}, nil},
		"someone else's control plane":  {nil, []corev1.Node{node("a", "1", "True", controlPlane)}, []string{"a true "}},
		"the node that asks":            {nil, []corev1.Node{node("self", "1", "True")}, []string{"self false "}},
		"a VM beside its successor":     {[]Peer{vm("a", "1"), vm("a", "2")}, []corev1.Node{node("a", "2", "True")}, []string{"a false "}},
		"a dead host's worker":          {[]Peer{onDeadHost("a")}, []corev1.Node{node("a", "1", "Unknown")}, []string{"a false host down"}},
		"a dead host's unrelated VM":    {[]Peer{onDeadHost("x")}, []corev1.Node{node("a", "1", "True")}, nil},
		"a dead host's VM with no name": {[]Peer{onDeadHost("")}, []corev1.Node{node("a", "1", "Unknown")}, []string{"a false " + NotReady + ", and a host is down that may have its VM"}},
	} {
		var got []string
		for _, p := range settleUnregistered(attachNodes(test.vms, test.nodes, "self")) {
			got = append(got, fmt.Sprintf("%s %t %s", p.Name, p.ControlPlane, p.WhyDown))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
