package drain

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichNodesHoldAVolume(t *testing.T) {
	type pv = corev1.PersistentVolume
	onA := requiring(corev1.LabelHostname, "a")
	phase := func(phase corev1.PersistentVolumePhase) func(*pv) { return func(v *pv) { v.Status.Phase = phase } }
	selected := func(name string) func(*pv) {
		return func(v *pv) { v.Annotations = map[string]string{volumeSelectedNode: name} }
	}
	scheduled := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db-data", Annotations: map[string]string{claimSelectedNode: "b"}}}}
	owner := pod("db", "a", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
	})
	for name, c := range map[string]struct {
		Snapshot
		want string // The node "lost" has no Node.
	}{
		"by hostname":                   {Snapshot{Volumes: volume(onA)}, "a"},
		"local":                         {Snapshot{Volumes: volume(onA, func(v *pv) { v.Spec.HostPath, v.Spec.Local = nil, &corev1.LocalVolumeSource{Path: "/data"} })}, "a"},
		"by field":                      {Snapshot{Volumes: volume(requiring(metav1.ObjectNameField, "b"))}, "b"},
		"by a label that two have":      {Snapshot{Volumes: volume(requiring("zone", "1"))}, "a b"},
		"by the name of a deleted Node": {Snapshot{Volumes: volume(requiring(corev1.LabelHostname, "lost"))}, "lost"},
		"by a label that no Node has":   {Snapshot{Volumes: volume(requiring("zone", "9"))}, "lost"},
		"by a label that was changed":   {Snapshot{Volumes: volume(requiring("zone", "9"), selected("c"))}, "c lost"},
		"of a node that is long gone":   {Snapshot{Volumes: volume(requiring(corev1.LabelHostname, "old"))}, ""},
		"affinity before an annotation": {Snapshot{Volumes: volume(onA, selected("b"))}, "a"},
		"by the volume's annotation":    {Snapshot{Volumes: volume(selected("c"))}, "c"},
		"by the claim's annotation":     {Snapshot{Volumes: volume(), Claims: scheduled}, "b"},
		"by its pods":                   {Snapshot{Volumes: volume(), Pods: []corev1.Pod{pod("1", "a", mountingTheClaim), pod("2", "c", mountingTheClaim, inPhase(corev1.PodSucceeded)), pod("3", "b")}}, "a c"},
		"by nothing":                    {Snapshot{Volumes: volume()}, "unplaced"},
		"about to be bound":             {Snapshot{Volumes: volume(onA, phase(corev1.VolumePending))}, "a"},
		"only reserved":                 {Snapshot{Volumes: volume(onA, phase(corev1.VolumeAvailable), func(v *pv) { v.Spec.ClaimRef.UID = "" })}, ""},
		"released":                      {Snapshot{Volumes: volume(onA, phase(corev1.VolumeReleased))}, ""},
		"a CSI volume":                  {Snapshot{Volumes: volume(onA, func(v *pv) { v.Spec.HostPath, v.Spec.CSI = nil, &corev1.CSIPersistentVolumeSource{} })}, ""},
		"a pod's own":                   {Snapshot{Volumes: volume(onA), Pods: []corev1.Pod{owner}}, ""},
	} {
		c.Nodes = []corev1.Node{node("a", inZone("1")), node("b", inZone("1")), node("c", inZone("2"))}
		var got []string
		for _, name := range []string{"a", "b", "c", "lost"} {
			on, unplaced := c.LocalVolumes(name)
			if slices.Equal(on, []Volume{{Name: "pv", Claim: "ns/db-data", Path: "/data"}}) {
				got = append(got, name)
			} else if len(unplaced) > 0 {
				got = append(got, "unplaced")
			}
		}
		if got := strings.Join(slices.Compact(got), " "); got != c.want {
			t.Errorf("%s: on %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsProvenToLieOnADataDisk(t *testing.T) {
	mounts := []Mount{
		{"/", []string{"boot"}}, {"/data", []string{"a"}}, {"/data/bound", []string{"boot"}}, {"/striped", []string{"a", "b"}},
		{"/mixed", []string{"a", ""}}, {"/loop", nil}, {"/dropped", []string{"c"}}, {"/twice", []string{"a"}}, {"/twice", []string{"boot"}},
	}
	for path, want := range map[string]bool{
		"/data/db": true, "/data//db/": true, "/striped": true, "/data/boundless": true,
		"/dev/disk/by-id/virtio-a": true, "/dev/disk/by-id/virtio-b-part1": true,
		"/var/lib/db": false, "/database": false, "/data/../etc": false, "/data/bound/db": false, "/data": false, "/": false,
		"/mixed/db": false, "/loop/db": false, "/dropped/db": false, "/twice/db": false, "/dev/disk/by-id/virtio-c": false, "/dev/vdb": false,
	} {
		if got := (Volume{Path: path}).onDisks([]string{"a", "b"}, mounts); got != want {
			t.Errorf("%s: %t, want %t", path, got, want)
		}
	}
	if (Volume{Path: "/data/db"}).onDisks([]string{"a"}, nil) {
		t.Error("a path was proven without the guest's mounts")
	}
}
