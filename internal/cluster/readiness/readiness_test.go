package readiness

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	uninitializedKey = "node.cloudprovider.kubernetes.io/uninitialized"
	ciliumKey        = "node.cilium.io/agent-not-ready"
)

// startingNode has taints of the form key or key:Effect.
func startingNode(name string, ready corev1.ConditionStatus, taints ...string) corev1.Node {
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	for _, taint := range taints {
		parts := strings.Split(taint+":NoSchedule", ":")
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: parts[0], Effect: corev1.TaintEffect(parts[1])})
	}
	return node
}

func TestOnlyNewStartUpTaintsKeepANodeFromBeingBack(t *testing.T) {
	for _, test := range []struct{ before, after, want []string }{
		{nil, []string{"gpu", "node-role.kubernetes.io/control-plane", "CriticalAddonsOnly:NoExecute", corev1.TaintNodeUnschedulable}, nil},
		{nil, []string{ciliumKey + ":PreferNoSchedule"}, nil},
		{nil, []string{"gpu", uninitializedKey, ciliumKey + ":NoExecute", ciliumKey}, []string{uninitializedKey, ciliumKey}},
		{nil, []string{corev1.TaintNodeNetworkUnavailable, "readiness.k8s.io/gpu"}, []string{corev1.TaintNodeNetworkUnavailable, "readiness.k8s.io/gpu"}},
		{[]string{uninitializedKey}, []string{uninitializedKey, ciliumKey}, []string{ciliumKey}},
		{[]string{corev1.TaintNodeNotReady}, []string{corev1.TaintNodeNotReady}, []string{corev1.TaintNodeNotReady}},
	} {
		before, after := startingNode("a", "True", test.before...), startingNode("a", "True", test.after...)
		var got []string
		for _, h := range newTaints(&after, StartupTaints(&before)) {
			got = append(got, h.taint)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestTheWaitEndsEarlyOnlyForWhatIsNotInstalled(t *testing.T) {
	running := func(name, image string) workload {
		return workload{ObjectMeta: metav1.ObjectMeta{Name: name}, pod: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
	}
	ccm, cni, other := running("a", "ghcr.io/b/proxmox-cloud-controller-manager:v1"), running("cilium", "c"), running("accmgr", "canalyzer")
	uninitialized, noCNI := startingNode("new", "True", uninitializedKey), startingNode("new", "False", corev1.TaintNodeNotReady, uninitializedKey)
	for name, test := range map[string]struct {
		nodes            []corev1.Node
		workloads        []workload
		needsReady, want bool
	}{
		"a CCM that does not work":       {[]corev1.Node{uninitialized}, []workload{ccm}, true, false},
		"a CCM that comes later":         {[]corev1.Node{uninitialized}, []workload{cni, other}, true, true},
		"an unseen CCM that has worked":  {[]corev1.Node{uninitialized, startingNode("old", "True", "gpu")}, nil, true, false},
		"an unseen CCM that never has":   {[]corev1.Node{uninitialized, startingNode("old", "True", uninitializedKey)}, nil, true, true},
		"a CNI that is promised":         {[]corev1.Node{noCNI}, nil, true, false},
		"a CNI that comes later":         {[]corev1.Node{noCNI}, []workload{ccm, other}, false, true},
		"a CNI that may need the CCM":    {[]corev1.Node{noCNI}, []workload{cni}, false, true},
		"both, from the user's manifest": {[]corev1.Node{noCNI}, []workload{cni, ccm}, false, false},
		"a Node that is missing":         {nil, nil, false, false},
	} {
		if got := startupStateOf(test.nodes, []string{"new"}).needsMissingAgent(test.workloads, test.needsReady); got != test.want {
			t.Errorf("%s: left to the user: %v", name, got)
		}
	}
}
