package k8ssnapshot_test

import (
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func TestTheUpgradeWindowKeepsANodeDrainedUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	w := start(t, testenv.WithKubernetes(k))
	expectCordoned := func(name string, want bool) {
		t.Helper()
		if got := k.Node(name).Spec.Unschedulable; got != want {
			t.Fatalf("%s is cordoned: %t, want %t", name, got, want)
		}
	}
	workers := func(memory string) string {
		return nodes("w", 200, 2, `wait_for = "node"`, "memory_mib = "+memory, "rollout = { reboot = true }")
	}
	window := snapshotOf("[pve_k8s_node_vm.w[0].vm_id]", "drain = {}")
	w.ws.Write(workers("1024")).Apply()
	k.AwaitReady("w-0", "w-1")
	k.Deployment("web", 2)
	k.AwaitPods("web", 2)
	pods := k.Pods("web")
	onNode := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == "w-0" })
	if onNode < 0 {
		t.Fatal("no pod runs on the node to drain")
	}

	// No driver runs here, so the volume stays, as a DaemonSet's would.
	slot, _ := w.API.AttachCSIVolume(200, "ceph-vm")
	w.ws.Write(workers("1024") + window).Plan()
	w.ws.Try("apply", testenv.PlanFile).ExpectError("has CSI volumes attached", "The node was drained, and these stayed")
	// Its successor may be scheduled only after the uncordon, and so land there too.
	if slices.ContainsFunc(k.Pods("web"), func(p corev1.Pod) bool { return p.UID == pods[onNode].UID }) {
		t.Error("the volumes were judged before the drain")
	}
	expectCordoned("w-0", false)
	w.expectSnapshots(0, 200)

	w.API.Configure(200, "delete="+slot)
	cordoned := make(chan bool, 1)
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, Before: func() { cordoned <- k.Node("w-0").Spec.Unschedulable }})
	w.expectPhases(func() { w.ws.Apply() }, "snapshot")
	if !<-cordoned {
		t.Error("the snapshot was taken before the drain")
	}

	// A roll lifts the cordons of interrupted rolls, and its own.
	w.ws.Write(workers("2048") + window).Apply()
	expectCordoned("w-0", true)
	expectCordoned("w-1", false)
	w.ws.Write(workers("2048")).Apply()
	expectCordoned("w-0", false)
	w.expectSnapshots(0, 200)

	kubectl := func(name, patch string) {
		_, err := k.Client.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl"})
		must(t, err)
	}
	kubectl("w-0", `{"spec":{"unschedulable":true}}`)
	w.ws.Write(workers("2048") + window).Apply()
	w.ws.Write(workers("2048")).Apply()
	expectCordoned("w-0", true)

	// Kubernetes knows of control planes that no mark tells of.
	for _, name := range []string{"w-0", "w-1"} {
		kubectl(name, `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	}
	w.refused(workers("2048")+window, "some but not all of the control planes", "Node w-1")
}
