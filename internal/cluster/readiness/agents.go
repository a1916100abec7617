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
