package rollout

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// agent is what has to work before a new Node takes pods.
type agent struct {
	// name is for messages.
	name string
	// signs are words in the name or the image of its pods. One without them cannot be looked for.
	signs []string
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

// obstacle is one thing that keeps pods off a Node: a start-up taint, or with no taint, that it is not Ready.
type obstacle struct {
	taint string
	by    *agent
}

// obstaclesOf returns nothing for a Node that can run pods. What the controller manager's taints say of
// a Node that is not Ready is said once.
func obstaclesOf(node *corev1.Node) (obstacles []obstacle) {
	ready := kubenode.IsReady(node)
	for _, taint := range node.Spec.Taints {
		domain, _, _ := strings.Cut(taint.Key, "/")
		by := startupTaints[taint.Key]
		if by == nil {
			by = startupTaints[domain+"/"]
		}
		o := obstacle{taint.Key, by}
		if by != nil && taint.Effect != corev1.TaintEffectPreferNoSchedule && (ready || by != nodeController) && !slices.Contains(obstacles, o) {
			obstacles = append(obstacles, o)
		}
	}
	if !ready {
		obstacles = append(obstacles, obstacle{by: networkPlugin})
	}
	return obstacles
}

// startupTaintsOf lists those that a roll need not wait out, because the Node had them before it.
// The controller manager's follow from the conditions, and so go whenever the Node is well.
func startupTaintsOf(node *corev1.Node) string {
	var keys []string
	for _, o := range obstaclesOf(node) {
		if o.taint != "" && o.by != nodeController {
			keys = append(keys, o.taint)
		}
	}
	return strings.Join(keys, " ")
}

// newTaints returns the start-up taints of a Node, except for those that it had before.
func newTaints(node *corev1.Node, before string) []obstacle {
	return slices.DeleteFunc(obstaclesOf(node), func(o obstacle) bool { return o.taint == "" || slices.Contains(strings.Fields(before), o.taint) })
}

// taintTrouble says why a Node that may be Ready counts as down all the same, or nothing.
func taintTrouble(node *corev1.Node) string {
	if taints := newTaints(node, ""); len(taints) > 0 {
		return "its Node takes no pods while it has " + taints[0].describe()
	}
	return ""
}

func (o obstacle) describe() string {
	return "the taint " + o.taint + ", which " + o.by.name + " should lift"
}
