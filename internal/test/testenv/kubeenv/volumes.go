package kubeenv

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv/await"
)

// LocalClaim makes a claim whose volume is a directory of one node, as local-path-provisioner does.
func (c *Cluster) LocalClaim(name, node, path string) {
	c.t.Helper()
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	c.Claim(name, corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
		NodeAffinity: &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}}},
		},
	})
}

// Claim makes a claim, and returns once it is bound to a new volume named pv-NAME.
func (c *Cluster) Claim(name string, spec corev1.PersistentVolumeSpec) {
	c.t.Helper()
	ctx, size := c.t.Context(), corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	spec.Capacity, spec.AccessModes = size, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	spec.ClaimRef = &corev1.ObjectReference{Namespace: Namespace, Name: name}
	_, err := c.Client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + name}, Spec: spec}, metav1.CreateOptions{})
	c.must(err)
	c.awaitPhase(name, corev1.VolumeAvailable) // Otherwise the claim may wait for the binder's next round.
	_, err = c.Client.CoreV1().PersistentVolumeClaims(Namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: spec.AccessModes, VolumeName: "pv-" + name, StorageClassName: &spec.StorageClassName,
			Resources: corev1.VolumeResourceRequirements{Requests: size},
		},
	}, metav1.CreateOptions{})
	c.must(err)
	c.awaitPhase(name, corev1.VolumeBound)
}

// DeleteClaim deletes a claim that no pod mounts, and returns once its volume is Released.
func (c *Cluster) DeleteClaim(name string) {
	c.t.Helper()
	c.must(c.Client.CoreV1().PersistentVolumeClaims(Namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
	c.awaitPhase(name, corev1.VolumeReleased)
}

func (c *Cluster) awaitPhase(claim string, phase corev1.PersistentVolumePhase) {
	c.t.Helper()
	await.For(c.t, "the volume of "+claim+" to be "+string(phase), func() bool {
		volume, err := c.Client.CoreV1().PersistentVolumes().Get(c.t.Context(), "pv-"+claim, metav1.GetOptions{})
		return err == nil && volume.Status.Phase == phase
	})
}

// WithClaim makes the pods mount a claim.
func WithClaim(name string) PodOption {
	return func(spec *corev1.PodSpec) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
}

// WithMemory makes the pods request that much.
func WithMemory(amount string) PodOption {
	return func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
	}
}
