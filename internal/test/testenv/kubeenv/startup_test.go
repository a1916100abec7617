package kubeenv_test

import (
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const (
	notReady      = corev1.TaintNodeNotReady + ":NoSchedule"
	uninitialized = kubesim.Uninitialized + "=true:NoSchedule"
	needsCCM      = "machine: {type: worker}\ncluster: {externalCloudProvider: {enabled: true}}"
)

func newVM(name, userData string) guest.VM {
	return guest.VM{
		Hostname: name, Host: "pve2", UUID: uuid.NewString(), InstallID: uuid.NewString(), BootID: uuid.NewString(),
		MetaData: []byte("provider-id: proxmox://dc1/101\nregion: dc1"), UserData: []byte(userData),
	}
}

func createPod(t *testing.T, k *kubeenv.Cluster, app string, spec corev1.PodSpec, args ...string) {
	t.Helper()
	spec.Containers = []corev1.Container{{Name: "main", Image: "pause", Args: args}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: app, Labels: map[string]string{"app": app}}, Spec: spec}
	_, err := k.Client.CoreV1().Pods(kubeenv.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
}

var tolerateAll = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

func TestWithoutACNIOnlyPodsOnTheHostsNetworkRun(t *testing.T) {
	k := kubeenv.Start(t)
	k.PlayNoCNI()
	k.Booted(newVM("w-1", ""))
	k.AwaitTaints("w-1", notReady)
	createPod(t, k, "plain", corev1.PodSpec{})
	createPod(t, k, "tolerant", corev1.PodSpec{Tolerations: tolerateAll})
	k.Pod("with-host-network", func(spec *corev1.PodSpec) { spec.HostNetwork, spec.Tolerations = true, tolerateAll })
	expect.Equal(t, "the Node is Ready", k.Ready("w-1"), false)
	expect.Equal(t, "the plain pod's Node", k.Pods("plain")[0].Spec.NodeName, "")
	expect.Equal(t, "the tolerant pod runs", kubesim.PodReady(&k.Pods("tolerant")[0]), false)

	k.DaemonSet("cni", kubeenv.AsCNI)
	k.AwaitTaints("w-1")
	k.AwaitPods("plain", 1)
	k.AwaitPods("tolerant", 1)
}

func TestWorkersFollowAControlPlaneThatTurnsItsCNIOff(t *testing.T) {
	k := kubeenv.Start(t)
	k.Booted(newVM("cp-1", "machine: {type: controlplane}\ncluster: {network: {cni: {name: none}}}"))
	k.Booted(newVM("w-1", "machine: {type: worker}"))
	k.AwaitTaints("w-1", notReady)
}

func TestANodeStaysUninitializedWhileTheCCMIsDown(t *testing.T) {
	k := kubeenv.Start(t)
	sim := testenv.Start(t, testenv.WithKubernetes(k))
	sim.SetCCMDown(true)
	k.BootVM(newVM("w-1", needsCCM))
	k.Pod("tolerant", func(spec *corev1.PodSpec) { spec.Tolerations = tolerateAll })
	expect.Same(t, "the taints", k.Taints("w-1"), uninitialized)
	expect.Equal(t, "the provider id", k.Node("w-1").Spec.ProviderID, "")

	sim.SetCCMDown(false)
	k.AwaitTaints("w-1")
	node := k.Node("w-1")
	expect.Same(t, "what the CCM set", []string{node.Spec.ProviderID, node.Labels[corev1.LabelTopologyRegion], node.Labels[corev1.LabelTopologyZone]},
		"proxmox://dc1/101", "dc1", "pve2")
}

func TestACCMWhosePodIsPendingInitialisesNoNode(t *testing.T) {
	k := kubeenv.Start(t)
	createPod(t, k, "ccm", corev1.PodSpec{}, "--cloud-provider=proxmox")
	k.BootVM(newVM("w-1", needsCCM))
	k.Pod("tolerant", func(spec *corev1.PodSpec) { spec.Tolerations = tolerateAll })
	expect.Same(t, "the taints", k.Taints("w-1"), uninitialized)

	createPod(t, k, "tolerant-ccm", corev1.PodSpec{Tolerations: tolerateAll}, "--cloud-provider=proxmox")
	k.AwaitTaints("w-1")
}

func TestALaterBootRegistersWithWhatTheFirstOneSetUp(t *testing.T) {
	k := kubeenv.Start(t)
	vm := k.BootVM(newVM("w-1", "machine: {type: worker, kubelet: {extraConfig: {registerWithTaints: [{key: gpu, effect: NoSchedule}]}}}"))
	k.Stop(vm)
	must(t, k.Client.CoreV1().Nodes().Delete(t.Context(), "w-1", metav1.DeleteOptions{}))
	vm.UserData = nil
	k.BootVM(vm)
	expect.Same(t, "the taints", k.Taints("w-1"), "gpu:NoSchedule")
}

func TestANoExecuteTaintEvictsPods(t *testing.T) {
	k := kubeenv.Start(t)
	k.Boot("w-1")
	k.Pod("lone")
	_, err := k.Client.CoreV1().Nodes().Patch(t.Context(), "w-1", types.MergePatchType,
		[]byte(`{"spec":{"taints":[{"key":"gpu","effect":"NoExecute"}]}}`), metav1.PatchOptions{})
	must(t, err)
	await.For(t, "the pod to go", func() bool { return len(k.Pods("lone")) == 0 })
}
