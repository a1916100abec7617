package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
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

// workload is a Deployment or a DaemonSet.
type workload struct {
	metav1.ObjectMeta
	selector    *metav1.LabelSelector
	pod         corev1.PodSpec
	isDaemonSet bool
}

func listWorkloads(ctx context.Context, client *kube.Client) (all []workload, err error) {
	deployments, err := client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	daemonSets, err := client.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, d := range deployments.Items {
		all = append(all, workload{d.ObjectMeta, d.Spec.Selector, d.Spec.Template.Spec, false})
	}
	for _, d := range daemonSets.Items {
		all = append(all, workload{d.ObjectMeta, d.Spec.Selector, d.Spec.Template.Spec, true})
	}
	return all, nil
}

// matches reports whether a workload is the agent's. A keyword counts only as whole words of a name.
func (a *agent) matches(w workload) bool {
	names := "-" + w.Name + "-"
	for _, container := range w.pod.Containers {
		names += strings.NewReplacer("/", "-", ":", "-", "@", "-").Replace(container.Image) + "-"
	}
	return slices.ContainsFunc(a.keywords, func(keyword string) bool { return strings.Contains(names, "-"+keyword+"-") })
}

// describeAgents gives the state of the pods that should unblock some Nodes. It is for a wait that has ended, and so outlasts ctx.
func describeAgents(ctx context.Context, client *kube.Client, blocked map[string][]blocker) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kubenode.ProbeTimeout)
	defer cancel()
	workloads, err := listWorkloads(ctx, client)
	if err != nil {
		return ""
	}
	nodesOf := map[*agent][]string{}
	for name, blockers := range blocked {
		for _, b := range blockers {
			nodesOf[b.agent] = append(nodesOf[b.agent], name)
		}
	}
	var states []string
	for a, nodes := range nodesOf {
		if len(a.keywords) > 0 && !slices.ContainsFunc(workloads, a.matches) {
			states = append(states, "No Deployment or DaemonSet of "+a.name+" was found.")
		}
		for _, w := range workloads {
			if a.matches(w) {
				// The CCM serves all nodes from wherever it runs.
				states = append(states, w.state(ctx, client, func(node string) bool { return a == cloudController || !w.isDaemonSet || slices.Contains(nodes, node) }))
			}
		}
	}
	slices.Sort(states)
	return strings.TrimSpace(strings.Join(slices.Compact(states), " "))
}

// state describes one of a workload's pods on the Nodes that matter: one that is not Ready, if there is any.
func (w workload) state(ctx context.Context, client *kube.Client, matters func(node string) bool) string {
	list, err := client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.selector)})
	if err != nil {
		return ""
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && !matters(pod.Spec.NodeName) })
	if len(pods) == 0 {
		return fmt.Sprintf("%s/%s has no pod that could do it.", w.Namespace, w.Name)
	}
	for _, pod := range pods {
		if trouble := whyPodFails(&pod); trouble != "" {
			return fmt.Sprintf("Pod %s/%s %s: see `kubectl -n %[1]s describe pod %[2]s`.", pod.Namespace, pod.Name, trouble)
		}
	}
	return fmt.Sprintf("Pod %s/%s is running, so its log should have the cause: `kubectl -n %[1]s logs %[2]s`.", w.Namespace, pods[0].Name)
}

// whyPodFails gives Kubernetes' reasons, and none of a container's own words, which may hold secrets.
func whyPodFails(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" {
			return fmt.Sprintf("is in %s, after %d restarts", waiting.Reason, status.RestartCount)
		}
	}
	switch {
	case pod.Spec.NodeName == "":
		return "has no node that it may run on"
	case !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }):
		return "is " + cmp.Or(string(pod.Status.Phase), "Pending") + " and not Ready"
	}
	return ""
}

// Blockers are what keeps pods off a node that has booted and joined. Another boot would not help.
type Blockers struct {
	client   *kube.Client
	node     string
	blockers []blocker
}

// BlockersAfterBoot finds none if the Node is not Ready for a reason other than its CNI. taintsBefore is a result of StartupTaints.
func BlockersAfterBoot(client *kube.Client, node *corev1.Node, taintsBefore string) Blockers {
	switch ready := kubenode.ReadyCondition(node); {
	case ready.Status == corev1.ConditionTrue:
		return Blockers{client, node.Name, newTaints(node, taintsBefore)}
	case ready.Status == corev1.ConditionFalse && strings.Contains(ready.Message, "NetworkPluginNotReady"):
		return Blockers{client, node.Name, append(newTaints(node, taintsBefore), blocker{agent: networkPlugin})}
	}
	return Blockers{}
}

func (b Blockers) Any() bool { return len(b.blockers) > 0 }

// DescribeAgents gives the state of the pods that should lift the blockers.
func (b Blockers) DescribeAgents(ctx context.Context) string {
	return describeAgents(ctx, b.client, map[string][]blocker{b.node: b.blockers})
}
