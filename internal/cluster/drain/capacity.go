package drain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// Stranded is a pod that no remaining node would take.
type Stranded struct {
	Pod, Node, Why string
}

func (s Stranded) String() string { return s.Pod + " from " + s.Node + ": " + s.Why }

// amounts are in thousandths, by resource.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	all := amounts{}
	for name, quantity := range list {
		all[name] = quantity.MilliValue()
	}
	return all
}

func (a amounts) take(requests amounts) {
	for name, amount := range requests {
		a[name] -= amount
	}
}

func (a amounts) lacking(requests amounts) (names []string) {
	for name, amount := range requests {
		if amount > 0 && amount > a[name] {
			names = append(names, string(name))
		}
	}
	return names
}

// Capacity is what each node has free, and what its pods would ask of another.
type Capacity struct {
	nodes   []*corev1.Node
	free    map[string]amounts
	movable map[string][]movablePod
}

type movablePod struct {
	*corev1.Pod
	requests amounts
	affinity nodeaffinity.RequiredNodeAffinity
	volumes  []*nodeaffinity.LazyErrorNodeSelector
}

// Capacity adds up the pods' requests once, for any number of questions.
func (s Snapshot) Capacity() Capacity {
	c := Capacity{free: map[string]amounts{}, movable: map[string][]movablePod{}}
	for i := range s.Nodes {
		c.nodes = append(c.nodes, &s.Nodes[i])
		c.free[s.Nodes[i].Name] = amountsOf(s.Nodes[i].Status.Allocatable)
	}
	volumes := map[string]*corev1.NodeSelector{}
	for i := range s.Volumes {
		volumes[boundClaim(&s.Volumes[i])] = affinity(&s.Volumes[i])
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		free, placed := c.free[pod.Spec.NodeName]
		if !placed || finished(pod) {
			continue
		}
		p := movablePod{Pod: pod, requests: amountsOf(resource.PodRequests(pod, resource.PodResourcesOptions{}))}
		p.requests[corev1.ResourcePods] = 1000
		if free.take(p.requests); !Moves(pod) {
			continue
		}
		p.affinity = nodeaffinity.GetRequiredNodeAffinity(pod)
		for _, claim := range claimsOf(pod) {
			if selector := volumes[claim]; selector != nil {
				p.volumes = append(p.volumes, nodeaffinity.NewLazyErrorNodeSelector(selector))
			}
		}
		c.movable[pod.Spec.NodeName] = append(c.movable[pod.Spec.NodeName], p)
	}
	return c
}

// Without places the pods of some nodes on the others, and returns those that find no room. It
// knows nothing of affinity between pods, spread constraints, host ports or preemption.
func (c Capacity) Without(gone []string) (stranded []Stranded) {
	var open []*corev1.Node
	free := map[string]amounts{}
	for _, node := range c.nodes {
		if !slices.Contains(gone, node.Name) && !node.Spec.Unschedulable && kubenode.IsReady(node) {
			open, free[node.Name] = append(open, node), maps.Clone(c.free[node.Name])
		}
	}
	type move struct {
		movablePod
		nodes []*corev1.Node
	}
	var moves []move
	for _, name := range slices.Compact(slices.Sorted(slices.Values(gone))) {
		for _, p := range c.movable[name] {
			moves = append(moves, move{p, slices.DeleteFunc(slices.Clone(open), func(n *corev1.Node) bool { return !p.accepts(n) })})
		}
	}
	// The pods with the least choice go first, and then the largest, so that few are stranded by the order alone.
	slices.SortStableFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(len(a.nodes), len(b.nodes)),
			cmp.Compare(b.requests[corev1.ResourceMemory], a.requests[corev1.ResourceMemory]), cmp.Compare(b.requests[corev1.ResourceCPU], a.requests[corev1.ResourceCPU]))
	})
	for _, m := range moves {
		if why := place(m.requests, m.nodes, free); why != "" {
			stranded = append(stranded, Stranded{Pod: key(m.ObjectMeta), Node: m.Spec.NodeName, Why: why})
		}
	}
	return stranded
}

// MovableMemory is the memory that a node's pods would ask of others, which shows how hard they are to place.
func (c Capacity) MovableMemory(node string) (memory int64) {
	for _, p := range c.movable[node] {
		memory += p.requests[corev1.ResourceMemory]
	}
	return memory
}

// place books the requests on the first node that has room, or says why none has.
func place(requests amounts, nodes []*corev1.Node, free map[string]amounts) (why string) {
	if len(nodes) == 0 {
		return "no other node that takes pods fits its selectors, tolerations and volumes"
	}
	var short []string
	for _, node := range nodes {
		lacking := free[node.Name].lacking(requests)
		if len(lacking) == 0 {
			free[node.Name].take(requests)
			return ""
		}
		short = append(short, lacking...)
	}
	slices.Sort(short)
	return "no other node has room for its request of " + strings.Join(slices.Compact(short), " and ")
}

func (p movablePod) accepts(node *corev1.Node) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	fits, _ := p.affinity.Match(node)
	return fits && !repelled && !slices.ContainsFunc(p.volumes, func(selector *nodeaffinity.LazyErrorNodeSelector) bool { return !admits(selector, node) })
}

// Moves reports whether a drain evicts the pod, and its controller makes another.
func Moves(pod *corev1.Pod) bool {
	return needsEviction(pod) && metav1.GetControllerOfNoCopy(pod) != nil
}

// Fits returns whether a node's labels and taints admit the pod.
func Fits(pod *corev1.Pod) func(*corev1.Node) bool {
	return movablePod{Pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}.accepts
}
