package readiness

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// agent is what has to work before a new Node takes pods.
type agent struct {
	// name is for messages.
	name string
	// keywords are words in the name or the image of its pods. One without them cannot be looked for.
	keywords []string
}

var (
	cloudController = &agent{"the cloud controller manager (CCM)", []string{"cloud-controller", "cloud-provider", "ccm"}}
	networkPlugin   = &agent{"the CNI", []string{"antrea", "calico", "canal", "cilium", "flannel", "kindnet", "kube-ovn", "kube-router", "tigera", "weave"}}
	cilium          = &agent{"Cilium", []string{"cilium"}}
	istio           = &agent{"Istio", []string{"istio-cni"}}
	nodeController  = &agent{name: "the controller manager"}
	taintOwner      = &agent{name: "the controller that it is meant for"}
)

// startupTaints are those that a node has until some agent has made it fit for pods. A key that ends
// in a slash is a prefix. Any other taint is the user's own, and stays.
var startupTaints = map[string]*agent{
	"node.cloudprovider.kubernetes.io/uninitialized": cloudController,
	"node.cloudprovider.kubernetes.io/shutdown":      cloudController,
	corev1.TaintNodeNotReady:                         nodeController,
	corev1.TaintNodeUnreachable:                      nodeController,
	corev1.TaintNodeNetworkUnavailable:               networkPlugin,
	"node.cilium.io/agent-not-ready":                 cilium,
	"cni.istio.io/not-ready":                         istio,

	"startup-taint.cluster-autoscaler.kubernetes.io/": taintOwner,
	"ignore-taint.cluster-autoscaler.kubernetes.io/":  taintOwner,
	"readiness.k8s.io/": taintOwner,
}

// blocker is one thing that keeps pods off a Node: a start-up taint, or with no taint, that it is not Ready.
type blocker struct {
	taint string
	agent *agent
}

// blockersOf returns nothing for a Node that can run pods. The controller manager's taints are left out for
// a Node that is not Ready, since they would only repeat that.
func blockersOf(node *corev1.Node) (blockers []blocker) {
	ready := kubenode.IsReady(node)
	for _, taint := range node.Spec.Taints {
		domain, _, _ := strings.Cut(taint.Key, "/")
		agent := cmp.Or(startupTaints[taint.Key], startupTaints[domain+"/"])
		b := blocker{taint.Key, agent}
		blocksStartup := agent != nil && taint.Effect != corev1.TaintEffectPreferNoSchedule
		if blocksStartup && (ready || agent != nodeController) && !slices.Contains(blockers, b) {
			blockers = append(blockers, b)
		}
	}
	if !ready {
		blockers = append(blockers, blocker{agent: networkPlugin})
	}
	return blockers
}

// StartupTaints returns their keys, with spaces between them. A roll need not wait out those that the Node had
// before it. The controller manager's are left out, since they go whenever the Node is healthy.
func StartupTaints(node *corev1.Node) string {
	var keys []string
	for _, b := range blockersOf(node) {
		if b.taint != "" && b.agent != nodeController {
			keys = append(keys, b.taint)
		}
	}
	return strings.Join(keys, " ")
}

// newTaints returns the start-up taints of a Node, except for those that it had before.
func newTaints(node *corev1.Node, before string) []blocker {
	return slices.DeleteFunc(blockersOf(node), func(b blocker) bool { return b.taint == "" || slices.Contains(strings.Fields(before), b.taint) })
}

func (b blocker) describe() string {
	return "the taint " + b.taint + ", which " + b.agent.name + " should lift"
}

// DescribeNewTaint names the first start-up taint that is not in before, which is a result of StartupTaints. It is empty without one.
func DescribeNewTaint(node *corev1.Node, before string) string {
	if taints := newTaints(node, before); len(taints) > 0 {
		return taints[0].describe()
	}
	return ""
}
