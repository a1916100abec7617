package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestADrainRemovesAllButMirrorPodsAndThoseOfALiveDaemonSet(t *testing.T) {
	daemonSet := func(apiVersion, name string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			ofDaemonSet(p)
			p.OwnerReferences[0].APIVersion, p.OwnerReferences[0].Name = apiVersion, name
		}
	}
	cni := daemonSet("apps/v1", "cni")
	mirror := func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }
	isGone := func(namespace, name string) bool { return namespace == "ns" && name == "deleted" }

	for name, test := range map[string]struct {
		pod     corev1.Pod
		removed bool
	}{
		"a ReplicaSet's pod":             {pod("p", "a"), true},
		"a pod without a controller":     {pod("p", "a", func(p *corev1.Pod) { p.OwnerReferences = nil }), true},
		"a mirror pod":                   {pod("p", "a", mirror), false},
		"a mirror pod that has finished": {pod("p", "a", mirror, inPhase(corev1.PodSucceeded)), false},
		"a DaemonSet's pod":              {pod("p", "a", cni), false},
		"a DaemonSet's completed pod":    {pod("p", "a", cni, inPhase(corev1.PodSucceeded)), true},
		"a DaemonSet's failed pod":       {pod("p", "a", cni, inPhase(corev1.PodFailed)), true},
		"a deleted DaemonSet's pod":      {pod("p", "a", daemonSet("apps/v1", "deleted")), true},
		"a custom DaemonSet's pod":       {pod("p", "a", daemonSet("apps.kruise.io/v1alpha1", "cni")), true},
		"an owner that is no controller": {pod("p", "a", cni, func(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }), true},
	} {
		if got := Removes(&test.pod, isGone); got != test.removed {
			t.Errorf("%s: removed is %t, want %t", name, got, test.removed)
		}
	}
}
