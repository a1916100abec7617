package change

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPoolMayGoWhereTheSchedulerCouldMoveItsPods(t *testing.T) {
	memory := func(size string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(size)}
	}
	pod := func(node, owner, size string, selector map[string]string) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: node, NodeSelector: selector, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: memory(size)}}}},
		}
	}
	tainted, web := corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}}, map[string]string{"tier": "web"}
	for name, c := range map[string]struct {
		goes, stays corev1.NodeSpec
		pods        []corev1.Pod
		refused     bool
	}{
		"they fit":                    {pods: []corev1.Pod{pod("general-1", "ReplicaSet", "3Gi", nil)}},
		"the other node is full":      {pods: []corev1.Pod{pod("general-1", "ReplicaSet", "3Gi", nil), pod("other-1", "DaemonSet", "2Gi", nil)}, refused: true},
		"they select their own pool":  {pods: []corev1.Pod{pod("general-1", "ReplicaSet", "1Gi", web)}, refused: true},
		"a DaemonSet's pod does":      {pods: []corev1.Pod{pod("general-1", "DaemonSet", "1Gi", web)}},
		"the other node is tainted":   {stays: tainted, refused: true},
		"both have that taint":        {goes: tainted, stays: tainted},
		"the other node has a cordon": {stays: corev1.NodeSpec{Unschedulable: true}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			status := corev1.NodeStatus{Allocatable: memory("4Gi")}
			existing := WithPods(existingNodes("general-1 other-1"), map[string]*corev1.Node{
				"general-1": {ObjectMeta: metav1.ObjectMeta{Name: "general-1", Labels: web}, Spec: c.goes, Status: status},
				"other-1":   {ObjectMeta: metav1.ObjectMeta{Name: "other-1"}, Spec: c.stays, Status: status},
			}, c.pods)
			if got := judgeChange(t, existing, changedNodes("-general-1 +web-1")); len(got) > 0 != c.refused {
				t.Errorf("got the refusals %q", got)
			}
		})
	}
}
