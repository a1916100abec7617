package drain

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhichPodsFindNoRoom(t *testing.T) {
	type pods = []corev1.Pod
	asks := func(amount string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = memory(amount) }
	}
	tainted := func(effect corev1.TaintEffect) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: effect}} }
	}
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	picky := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": "1"} }
	largeInit := func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: memory("5Gi")}}}
	}
	const noMemory, noNode = "request of memory", "no other node that takes pods"
	for name, c := range map[string]struct {
		left corev1.Node
		pods pods
		want string
	}{
		"an exact fit":                {node("c"), pods{pod("1", "a", asks("3Gi")), pod("2", "c", asks("1Gi"))}, ""},
		"too full":                    {node("c"), pods{pod("1", "a", asks("3Gi")), pod("2", "c", asks("2Gi"), ofDaemonSet)}, noMemory},
		"room for either, not both":   {node("c"), pods{pod("1", "a", asks("3Gi")), pod("2", "b", asks("2Gi"))}, "ns/2 from b"},
		"finished pods take no room":  {node("c"), pods{pod("1", "a", asks("3Gi")), pod("2", "c", asks("2Gi"), inPhase(corev1.PodFailed))}, ""},
		"pods that do not come back":  {node("c"), pods{pod("1", "a", asks("9Gi"), ofDaemonSet), pod("2", "a", asks("9Gi"), func(p *corev1.Pod) { p.OwnerReferences = nil })}, ""},
		"an init container":           {node("c"), pods{pod("1", "a", largeInit)}, noMemory},
		"no slot":                     {node("c", func(n *corev1.Node) { delete(n.Status.Allocatable, corev1.ResourcePods) }), pods{pod("1", "a")}, "request of pods"},
		"cordoned":                    {node("c", func(n *corev1.Node) { n.Spec.Unschedulable = true }), pods{pod("1", "a")}, noNode},
		"not Ready":                   {node("c", func(n *corev1.Node) { n.Status.Conditions = nil }), pods{pod("1", "a")}, noNode},
		"tainted":                     {node("c", tainted(corev1.TaintEffectNoSchedule)), pods{pod("1", "a")}, noNode},
		"tolerated":                   {node("c", tainted(corev1.TaintEffectNoExecute)), pods{pod("1", "a", tolerant)}, ""},
		"a preference":                {node("c", tainted(corev1.TaintEffectPreferNoSchedule)), pods{pod("1", "a")}, ""},
		"a selector that fits":        {node("c", inZone("1")), pods{pod("1", "a", picky)}, ""},
		"a selector that does not":    {node("c", inZone("2")), pods{pod("1", "a", picky)}, noNode},
		"a volume in another zone":    {node("c", inZone("2")), pods{pod("1", "a", mountingTheClaim)}, noNode},
		"a volume in the node's zone": {node("c", inZone("1")), pods{pod("1", "a", mountingTheClaim)}, ""},
	} {
		s := Snapshot{Nodes: []corev1.Node{node("a"), node("b"), c.left}, Pods: c.pods, Volumes: volume(requiring("zone", "1"))}
		got := s.Capacity().Without([]string{"a", "b"})
		if len(got) != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%s: %v, want %q", name, got, c.want)
		}
	}

	s := Snapshot{
		Nodes: []corev1.Node{node("a"), node("b", inZone("1")), node("c")},
		Pods:  pods{pod("large", "a", asks("4Gi")), pod("picky", "a", asks("1Gi"), picky)},
	}
	capacity := s.Capacity()
	for range 2 { // A question leaves nothing booked.
		if got := capacity.Without([]string{"a"}); len(got) > 0 {
			t.Errorf("a pod took the only node of another: %v", got)
		}
	}
}
