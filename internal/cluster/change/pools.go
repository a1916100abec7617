package change

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// PodResources is what pods request.
type PodResources struct{ MilliCPU, MemoryBytes int64 }

// plus adds other, or with a sign of -1 takes it away.
func (r PodResources) plus(sign int64, other PodResources) PodResources {
	return PodResources{r.MilliCPU + sign*other.MilliCPU, r.MemoryBytes + sign*other.MemoryBytes}
}

// PodGroup is pods that a drain would evict, and that the same nodes could run.
type PodGroup struct {
	// Key is the same for groups that the same nodes could run.
	Key      string
	Requests PodResources
	RunsOn   func(node string) bool
}

// poolCount follows where the pods of each pool could go once all of its nodes have left.
type poolCount struct {
	// staying has the nodes that serve and have not been seen to leave, and left counts them by pool.
	staying map[string]ExistingNode
	left    map[string]int
	pods    map[string]map[string]PodGroup
	// emptied has the pools that have lost every node and still have somewhere to send their pods.
	emptied map[string][]*destination
	// withoutDestination has the pools that have not, until they are refused.
	withoutDestination map[string]bool
}

// destination is the nodes that stay and could run a group of pods.
type destination struct {
	pods  PodGroup
	nodes int
	free  PodResources
}

func (r *destination) count(sign int64, n ExistingNode) {
	if r.pods.RunsOn(n.Name) {
		r.nodes += int(sign)
		r.free = r.free.plus(sign, PodResources{max(n.Free.MilliCPU, 0), max(n.Free.MemoryBytes, 0)})
	}
}

func (r *destination) tooSmall() bool {
	return r.nodes == 0 || r.free.MilliCPU < r.pods.Requests.MilliCPU || r.free.MemoryBytes < r.pods.Requests.MemoryBytes
}

func (p *poolCount) count(n ExistingNode) {
	if p.staying == nil {
		*p = poolCount{map[string]ExistingNode{}, map[string]int{}, map[string]map[string]PodGroup{}, map[string][]*destination{}, map[string]bool{}}
	}
	if !n.isServing() {
		return
	}
	if p.staying[n.Name] = n; n.Pool == "" {
		return
	}
	if p.left[n.Pool]++; p.pods[n.Pool] == nil {
		p.pods[n.Pool] = map[string]PodGroup{}
	}
	for _, group := range n.Pods {
		group.Requests = group.Requests.plus(1, p.pods[n.Pool][group.Key].Requests)
		p.pods[n.Pool][group.Key] = group
	}
}

func (p *poolCount) subtract(n ExistingNode) {
	if !n.isServing() {
		return
	}
	delete(p.staying, n.Name)
	for _, destinations := range p.emptied {
		for _, r := range destinations {
			r.count(-1, n)
		}
	}
	if p.left[n.Pool]--; n.Pool != "" && p.left[n.Pool] == 0 {
		p.emptied[n.Pool] = p.destinations(n.Pool)
	}
	for pool, destinations := range p.emptied {
		if slices.ContainsFunc(destinations, (*destination).tooSmall) {
			p.withoutDestination[pool] = true
			delete(p.emptied, pool)
		}
	}
}

func (p *poolCount) destinations(pool string) (destinations []*destination) {
	for _, group := range p.pods[pool] {
		r := &destination{pods: group}
		for _, n := range p.staying {
			r.count(1, n)
		}
		destinations = append(destinations, r)
	}
	return destinations
}

// judge lets a pool go when nothing is added, since no order of applies would then do better.
func (p *poolCount) judge(cluster string, newWorkers int) error {
	if newWorkers == 0 {
		return nil
	}
	var errs []error
	for _, pool := range slices.Sorted(maps.Keys(p.withoutDestination)) {
		errs = append(errs, problem.Refuse("", "The pods of pool "+pool+" in "+cluster+" would have nowhere to go",
			"Every node of the pool goes, and Terraform may destroy them all before a new node has registered. The nodes that stay cannot run its pods.\n\n"+
				"Take two applies: first add the new nodes and keep the old ones, then remove the old ones. "+
				"To rename a pool, add the new pool beside it, with addresses of its own, and then remove the old pool."))
	}
	clear(p.withoutDestination)
	return errors.Join(errs...)
}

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
