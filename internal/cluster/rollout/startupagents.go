package rollout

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

// workload is a Deployment or a DaemonSet.
type workload struct {
	metav1.ObjectMeta
	selector *metav1.LabelSelector
	pod      corev1.PodSpec
	// onEachNode is true of a DaemonSet.
	onEachNode bool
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

// runsAs tells whether a workload is the agent's. A sign counts only as whole words of a name.
func (a *agent) runsAs(w workload) bool {
	names := "-" + w.Name + "-"
	for _, container := range w.pod.Containers {
		names += strings.NewReplacer("/", "-", ":", "-", "@", "-").Replace(container.Image) + "-"
	}
	return slices.ContainsFunc(a.signs, func(sign string) bool { return strings.Contains(names, "-"+sign+"-") })
}

// agentStates says how the pods are that should make some Nodes fit. It is for a wait that has ended, and so outlasts ctx.
func agentStates(ctx context.Context, client *kube.Client, held map[string][]obstacle) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kubenode.ProbeTimeout)
	defer cancel()
	workloads, err := listWorkloads(ctx, client)
	if err != nil {
		return ""
	}
	nodesOf := map[*agent][]string{}
	for name, obstacles := range held {
		for _, o := range obstacles {
			nodesOf[o.by] = append(nodesOf[o.by], name)
		}
	}
	var states []string
	for a, nodes := range nodesOf {
		if len(a.signs) > 0 && !slices.ContainsFunc(workloads, a.runsAs) {
			states = append(states, "No Deployment or DaemonSet of "+a.name+" was found.")
		}
		for _, w := range workloads {
			if a.runsAs(w) {
				// The CCM serves all nodes from wherever it runs.
				states = append(states, w.state(ctx, client, func(node string) bool { return a == cloudController || !w.onEachNode || slices.Contains(nodes, node) }))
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
		if trouble := podTrouble(&pod); trouble != "" {
			return fmt.Sprintf("Pod %s/%s %s: see `kubectl -n %[1]s describe pod %[2]s`.", pod.Namespace, pod.Name, trouble)
		}
	}
	return fmt.Sprintf("Pod %s/%s is running, so its log should have the cause: `kubectl -n %[1]s logs %[2]s`.", w.Namespace, pods[0].Name)
}

// podTrouble gives Kubernetes' reasons, and none of a container's own words, which may hold secrets.
func podTrouble(pod *corev1.Pod) string {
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

// Obstacles are what keeps pods off a node that has booted and joined. Another boot would not lift it.
type Obstacles struct {
	client    *kube.Client
	node      string
	obstacles []obstacle
}

// Any tells whether anything does.
func (o Obstacles) Any() bool { return len(o.obstacles) > 0 }

// DescribeAgents says how the pods are that should lift it.
func (o Obstacles) DescribeAgents(ctx context.Context) string {
	return agentStates(ctx, o.client, map[string][]obstacle{o.node: o.obstacles})
}

// StartupBlockers looks at a rolled node, also after ctx has ended. It finds nothing if the node itself is at fault.
func (c Cluster) StartupBlockers(ctx context.Context, node kubenode.Identity, d PriorState) Obstacles {
	if c.Client == nil {
		return Obstacles{}
	}
	found, _ := c.member(node).peek(context.WithoutCancel(ctx))
	switch {
	case found == nil || d.BootID != "" && found.Status.NodeInfo.BootID == d.BootID:
	case kubenode.IsReady(found):
		return Obstacles{c.Client, found.Name, newTaints(found, d.Taints)}
	case lacksCNI(found):
		return Obstacles{c.Client, found.Name, append(newTaints(found, d.Taints), obstacle{by: networkPlugin})}
	}
	return Obstacles{}
}

// lacksCNI goes by the kubelet's own words for it.
func lacksCNI(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse && strings.Contains(c.Message, "NetworkPluginNotReady")
	})
}
