package change

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"terraform-provider-pve/internal/cluster/drain"
)

// WithPods fills in the nodes' pods and what they leave free. registered has the Nodes, by the
// names of existing. Each node also gets a pod that asks for nothing and tolerates its taints, so
// that a pool which is idle just now is judged too.
func WithPods(existing []ExistingNode, registered map[string]*corev1.Node, pods []corev1.Pod) []ExistingNode {
	onNode := map[string][]*corev1.Pod{}
	for i := range pods {
		if phase := pods[i].Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			onNode[pods[i].Spec.NodeName] = append(onNode[pods[i].Spec.NodeName], &pods[i])
		}
	}
	for i := range existing {
		n, found := &existing[i], registered[existing[i].Name]
		if found == nil {
			continue
		}
		n.Free, n.Pods = podResources(found.Status.Allocatable), []PodGroup{podGroup(anyPodOn(found), registered)}
		for _, pod := range onNode[found.Name] {
			group := podGroup(pod, registered)
			if n.Free = n.Free.plus(-1, group.Requests); drain.Moves(pod) {
				n.Pods = append(n.Pods, group)
			}
		}
	}
	return existing
}

func anyPodOn(node *corev1.Node) *corev1.Pod {
	pod := &corev1.Pod{}
	for _, taint := range node.Spec.Taints {
		if taint.Key != corev1.TaintNodeUnschedulable {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return pod
}

func podResources(list corev1.ResourceList) PodResources {
	return PodResources{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value()}
}

func podGroup(pod *corev1.Pod, registered map[string]*corev1.Node) PodGroup {
	key, _ := json.Marshal([]any{pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations}) // They came as JSON.
	fits := drain.Fits(pod)
	return PodGroup{Key: string(key), Requests: podResources(resource.PodRequests(pod, resource.PodResourcesOptions{})), RunsOn: func(name string) bool {
		node := registered[name]
		return node != nil && !node.Spec.Unschedulable && fits(node)
	}}
}
