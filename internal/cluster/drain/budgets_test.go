package drain

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichBudgetsAllowNoEviction(t *testing.T) {
	type pdb = policyv1.PodDisruptionBudget
	budget := func(name string, healthy, desired int32, edits ...func(*pdb)) pdb {
		b := pdb{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
		b.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
		b.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, DesiredHealthy: desired, DisruptionsAllowed: max(healthy-desired, 0)}
		return edited(b, edits)
	}
	unready := func(p *corev1.Pod) { p.Status.Conditions = nil }
	lenient := func(b *pdb) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) }
	for name, c := range map[string]struct {
		pod     corev1.Pod
		budgets []pdb
		want    string
	}{
		"spent":                       {pod("p", "a"), []pdb{budget("b", 2, 2)}, "ns/b[a]"},
		"with room":                   {pod("p", "a"), []pdb{budget("b", 3, 2)}, ""},
		"two with room":               {pod("p", "a"), []pdb{budget("b", 3, 2), budget("c", 3, 1)}, "ns/b[a]ns/c[a]"},
		"another namespace":           {pod("p", "a"), []pdb{budget("b", 2, 2, func(b *pdb) { b.Namespace = "other" })}, ""},
		"no selector":                 {pod("p", "a"), []pdb{budget("b", 2, 2, func(b *pdb) { b.Spec.Selector = nil })}, ""},
		"an empty selector":           {pod("p", "a"), []pdb{budget("b", 2, 2, func(b *pdb) { b.Spec.Selector.MatchLabels = nil })}, "ns/b[a]"},
		"a DaemonSet's pod":           {pod("p", "a", ofDaemonSet), []pdb{budget("b", 2, 2)}, ""},
		"a pending pod":               {pod("p", "a", inPhase(corev1.PodPending)), []pdb{budget("b", 1, 2)}, ""},
		"unready beside healthy ones": {pod("p", "a", unready), []pdb{budget("b", 2, 2)}, ""},
		"unready and needed":          {pod("p", "a", unready), []pdb{budget("b", 1, 2)}, "ns/b[a]"},
		"unready and always allowed":  {pod("p", "a", unready), []pdb{budget("b", 1, 2, lenient)}, ""},
	} {
		got := ""
		for _, hold := range (Snapshot{Pods: []corev1.Pod{c.pod}, Budgets: c.budgets}).BlockingBudgets() {
			got += fmt.Sprintf("%s%v", hold.Budget, hold.Nodes)
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
