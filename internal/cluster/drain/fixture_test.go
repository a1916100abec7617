package drain

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func edited[T any](value T, edits []func(*T)) T {
	for _, edit := range edits {
		edit(&value)
	}
	return value
}

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

// node is Ready, with 4 GiB.
func node(name string, edits ...func(*corev1.Node)) corev1.Node {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	n.Status.Allocatable = memory("4Gi")
	n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return edited(n, edits)
}

func inZone(zone string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels["zone"] = zone }
}

// pod is a ReplicaSet's, and Ready.
func pod(name, node string, edits ...func(*corev1.Pod)) corev1.Pod {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, Labels: map[string]string{"app": "web"}}}
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	p.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{}}}
	p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	return edited(p, edits)
}

func ofDaemonSet(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }

func inPhase(phase corev1.PodPhase) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Status.Phase = phase }
}

func mountingTheClaim(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "db-data"}}}}
}

// volume is a hostPath that is bound to ns/db-data.
func volume(edits ...func(*corev1.PersistentVolume)) []corev1.PersistentVolume {
	pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
	pv.Spec.HostPath, pv.Spec.ClaimRef = &corev1.HostPathVolumeSource{Path: "/data"}, &corev1.ObjectReference{Namespace: "ns", Name: "db-data", UID: "1"}
	return []corev1.PersistentVolume{edited(pv, edits)}
}

func requiring(key string, values ...string) func(*corev1.PersistentVolume) {
	in := []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}
	term := corev1.NodeSelectorTerm{MatchExpressions: in}
	if key == metav1.ObjectNameField {
		term = corev1.NodeSelectorTerm{MatchFields: in}
	}
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
}
