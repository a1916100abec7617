package kubernetes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestTheUpgradeWindowKeepsANodeDrainedUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	w := startVMs(t)
	k, ws := w.k, reattach.Provider(t, w.Workspace(t))
	expectNoSnapshot := func() {
		t.Helper()
		var rows []struct{ Name string }
		w.API.Get(&rows, w.API.VM(200).Path()+"/snapshot")
		expect.Equal(t, "the snapshots", fmt.Sprint(rows), "[{current}]")
	}
	expectCordoned := func(name string, want bool) {
		t.Helper()
		if got := k.Node(name).Spec.Unschedulable; got != want {
			t.Fatalf("%s is cordoned: %t, want %t", name, got, want)
		}
	}
	sized := func(memory string) string {
		return workerVMs(2, "vm_id = 200 + count.index", "memory_mib = "+memory, "rollout = { reboot = true }")
	}
	const window = `resource "pve_k8s_snapshot" "s" {
		name   = "before"
		vm_ids = [pve_k8s_node_vm.w[0].vm_id]
		drain  = {}
	}`
	ws.Write(sized("1024")).Apply()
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
	ws.Write(sized("1024") + window).Plan()
	ws.Try("apply", testenv.PlanFile).ExpectError("has CSI volumes attached", "The node was drained, and these stayed")
	// Its successor may be scheduled only after the uncordon, and so land there too.
	if slices.ContainsFunc(k.Pods("web"), func(p corev1.Pod) bool { return p.UID == pods[onNode].UID }) {
		t.Error("the volumes were judged before the drain")
	}
	expectCordoned("w-0", false)
	expectNoSnapshot()

	w.API.Configure(200, "delete="+slot)
	cordoned := make(chan bool, 1)
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, Before: func() { cordoned <- k.Node("w-0").Spec.Unschedulable }})
	posts := slices.DeleteFunc(w.WritesDuring(func() { ws.Apply() }), func(r pvesim.Request) bool { return r.Method != http.MethodPost })
	if len(posts) != 1 || !strings.HasSuffix(posts[0].Path, "/snapshot") {
		t.Errorf("Proxmox was asked for %v, want only the snapshot", posts)
	}
	if !<-cordoned {
		t.Error("the snapshot was taken before the drain")
	}

	// A roll lifts the cordons of interrupted rolls, and its own.
	ws.Write(sized("2048") + window).Apply()
	expectCordoned("w-0", true)
	expectCordoned("w-1", false)
	ws.Write(sized("2048")).Apply()
	expectCordoned("w-0", false)
	expectNoSnapshot()

	kubectl := func(name, patch string) {
		_, err := k.Client.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl"})
		must(t, err)
	}
	kubectl("w-0", `{"spec":{"unschedulable":true}}`)
	ws.Write(sized("2048") + window).Apply()
	ws.Write(sized("2048")).Apply()
	expectCordoned("w-0", true)

	// Kubernetes knows of control planes that no mark tells of.
	for _, name := range []string{"w-0", "w-1"} {
		kubectl(name, `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	}
	ws.Write(sized("2048")+window).Try("plan").ExpectError("some but not all of the control planes", "Node w-1")
}
