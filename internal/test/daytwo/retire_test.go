package daytwo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func (w *world) must(_ any, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) deleteNode(name string) {
	w.t.Helper()
	w.must(nil, w.k.Client.CoreV1().Nodes().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

func (w *world) attach(volume, node string) {
	w.t.Helper()
	w.must(w.k.Client.StorageV1().VolumeAttachments().Create(w.t.Context(), &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: volume},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "csi.test", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}},
	}, metav1.CreateOptions{}))
}

func TestTheVMRunsUntilItsVolumesHaveDetached(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(2, `drain = { timeout = count.index == 1 ? "1s" : "10m" }`)).Apply()
	w.attach("pv-stuck", "w-1")
	w.attach("pv-slow", "w-0")
	running := w.ws.Write(workers(0)).Start("apply")
	await.For(t, "w-0's cordon, and the end of w-1's drain", func() bool {
		return w.k.Node("w-0").Spec.Unschedulable && strings.Contains(running.Output(), "Destruction errored")
	})
	expect.Equal(t, "w-0", w.API.VMNamed("w-0").Status, "running")
	w.must(nil, w.k.Client.StorageV1().VolumeAttachments().Delete(t.Context(), "pv-slow", metav1.DeleteOptions{}))
	running.Wait().ExpectError("Volumes did not detach from Node w-1", "pv-stuck", "PVE_FORCE_REMOVAL=w-1")
	expect.Same(t, "the VMs", w.API.VMNames(), "w-1")
	w.expectInService("w-1")
}

func TestADaemonSetsVolumeIsNotWaitedFor(t *testing.T) {
	w := start(t)
	w.direct.Want(workerSpecs(1)).Apply()
	claims, pods := w.k.Client.CoreV1().PersistentVolumeClaims(kubeenv.Namespace), w.k.Client.AppsV1().DaemonSets(kubeenv.Namespace)
	w.must(claims.Create(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "logs"}, Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: "pv-logs", AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}, metav1.CreateOptions{}))
	w.k.DaemonSet("shipper")
	w.must(pods.Patch(t.Context(), "shipper", types.MergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"volumes":[{"name":"logs","persistentVolumeClaim":{"claimName":"logs"}}]}}}}`), metav1.PatchOptions{}))
	await.For(t, "the pod with the volume", func() bool {
		return slices.ContainsFunc(w.k.Pods("shipper"), func(p corev1.Pod) bool {
			return strings.Contains(fmt.Sprint(p.Spec.Volumes), "logs") && p.Spec.NodeName != ""
		})
	})
	w.attach("pv-logs", "w-0")
	w.direct.Destroy()
	expect.Same(t, "the Nodes and VMs", append(w.k.NodeNames(), w.API.VMNames()...))
}

func TestADeadNodeHangsNeitherOnPodsNorOnVolumes(t *testing.T) {
	w := start(t)
	w.direct.Want(workerSpecs(1)).Apply()
	w.k.Deployment("db", 1, kubeenv.OnNode("w-0"))
	w.k.Budget("db", 1)
	w.attach("pv-db", "w-0")
	w.API.Power(w.API.VMNamed("w-0").ID, "stop")
	w.direct.Destroy().ExpectWarning("Volumes were still attached to Node w-0", "pv-db")
	expect.Same(t, "the Nodes and VMs", append(w.k.NodeNames(), w.API.VMNames()...))
}

// k3s cannot run here, so the test plays its etcd controller, as k3s's source has it.
func TestAK3sServerLeavesThroughItsAnnotationAndFreesItsName(t *testing.T) {
	w := start(t)
	w.direct.Want(planeSpecs(3), specs("never", 1, stopped)).Apply()
	secrets := w.k.Client.CoreV1().Secrets(metav1.NamespaceSystem)
	for _, name := range []string{"cp-0", "cp-1", "cp-2"} {
		w.patchNode(name, fmt.Sprintf(`{"metadata":{"labels":{"node-role.kubernetes.io/etcd":"true"},"annotations":{"etcd.k3s.cattle.io/node-name":"%s-0a1b2c3d"}}}`, name))
	}
	kept := map[string]bool{"cp-1.node-password.k3s": true, "cp-2.node-password.k3s": false, "never-0.node-password.rke2": false}
	for name := range kept {
		w.must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	}

	running := w.direct.Want(planeSpecs(2)).StartApply()
	await.For(t, "the request to leave", func() bool { return w.k.Node("cp-2").Annotations["etcd.k3s.cattle.io/remove"] == "true" })
	expect.Equal(t, "cp-2 before the confirmation", w.API.VMNamed("cp-2").Status, "running")
	w.patchNode("cp-2", `{"metadata":{"annotations":{"etcd.k3s.cattle.io/removed-node-name":"cp-2-0a1b2c3d","etcd.k3s.cattle.io/node-name":null}}}`)
	(<-running).ExpectSuccess()
	expect.Same(t, "the Nodes", w.k.NodeNames(), "cp-0", "cp-1")
	for name, want := range kept {
		_, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		expect.Equal(t, name+" being kept", !apierrors.IsNotFound(err), want)
	}
}
