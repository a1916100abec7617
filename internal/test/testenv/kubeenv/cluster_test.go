package kubeenv_test

import (
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

var must = expect.NoError

func cordon(t *testing.T, k *kubeenv.Cluster, name string) {
	t.Helper()
	_, err := k.Client.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	must(t, err)
}

func TestABootRegistersANodeWithALease(t *testing.T) {
	k := kubeenv.Start(t)
	k.BootVM(guest.VM{Hostname: "W-1", UUID: "uuid-1", Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.9")}})
	node := k.Node("w-1")
	if node.Status.NodeInfo.SystemUUID != "uuid-1" || node.Status.Addresses[0].Address != "127.0.0.9" {
		t.Errorf("status = %+v", node.Status)
	}
	await.For(t, "the lease", func() bool {
		lease, err := k.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), "w-1", metav1.GetOptions{})
		return err == nil && lease.Spec.RenewTime != nil
	})
}

func TestANewVMTakesOverTheNodeAndItsCordon(t *testing.T) {
	k := kubeenv.Start(t)
	old := k.Boot("w-1")
	cordon(t, k, "w-1")
	uid := k.Node("w-1").UID
	vm := k.Boot("w-1")
	k.Stopped(old)
	k.Boot("later")
	if node := k.Node("w-1"); node.UID != uid || !node.Spec.Unschedulable || node.Status.NodeInfo.SystemUUID != vm.UUID || !k.Ready("w-1") {
		t.Errorf("node = %+v", node)
	}
}

func TestADeletedNodeComesBackOnlyAtTheNextBoot(t *testing.T) {
	k := kubeenv.Start(t)
	vm := k.Boot("w-1")
	must(t, k.Client.CoreV1().Nodes().Delete(t.Context(), "w-1", metav1.DeleteOptions{}))
	k.Stop(k.Boot("later"))
	if k.Node("w-1") != nil {
		t.Fatal("the Node came back without a boot")
	}
	k.BootVM(vm)
}

func TestPodsSpreadOverTheNodesThatTakeThem(t *testing.T) {
	k := kubeenv.Start(t)
	k.Boot("a")
	k.Boot("b")
	k.Boot("cordoned")
	cordon(t, k, "cordoned")
	k.DaemonSet("agent")
	k.Stop(k.Boot("down"))
	k.Deployment("pinned", 3, kubeenv.OnNode("b"))
	k.Deployment("web", 4)
	for app, want := range map[string]map[string]int{"web": {"a": 2, "b": 2}, "pinned": {"b": 3}} {
		if got := k.PodsByNode(app); !maps.Equal(got, want) {
			t.Errorf("%s runs on %v, want %v", app, got, want)
		}
	}
}

func TestAPodTerminatesOnlyWhileItsVMRuns(t *testing.T) {
	k := kubeenv.Start(t)
	vm := k.Boot("w-1")
	k.Pod("lone")
	k.Stop(vm)
	k.AwaitPods("lone", 0)
	must(t, k.Client.CoreV1().Pods(kubeenv.Namespace).Delete(t.Context(), "lone", metav1.DeleteOptions{}))
	k.Stop(k.Boot("later"))
	if len(k.Pods("lone")) != 1 {
		t.Fatal("a stopped VM's pod went away")
	}
	k.BootVM(vm)
	await.For(t, "the pod to go", func() bool { return len(k.Pods("lone")) == 0 })
}

func TestABudgetRefusesAnEviction(t *testing.T) {
	k := kubeenv.Start(t)
	k.Boot("w-1")
	k.Deployment("web", 2)
	k.Budget("web", 2)
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: k.Pods("web")[0].Name, Namespace: kubeenv.Namespace}}
	if err := k.Client.CoreV1().Pods(kubeenv.Namespace).EvictV1(t.Context(), eviction); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("eviction: %v", err)
	}
}

func TestDeletingADeploymentCollectsItsPods(t *testing.T) {
	k := kubeenv.Start(t)
	k.Boot("w-1")
	k.Deployment("web", 2)
	must(t, k.Client.AppsV1().Deployments(kubeenv.Namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	await.For(t, "the pods to go", func() bool { return len(k.Pods("web")) == 0 })
}

func TestTheAPIServerDoesNotDialANode(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	k := kubeenv.Start(t)
	k.BootVM(guest.VM{Hostname: "w-1", Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}})
	k.Pod("lone")
	node := k.Node("w-1")
	node.Status.Addresses = node.Status.Addresses[:1]
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(listener.Addr().(*net.TCPAddr).Port)
	_, err = k.Client.CoreV1().Nodes().UpdateStatus(t.Context(), node, metav1.UpdateOptions{})
	must(t, err)
	err = k.Client.CoreV1().Pods(kubeenv.Namespace).GetLogs("lone", &corev1.PodLogOptions{}).Do(t.Context()).Error()
	if err == nil || !strings.Contains(err.Error(), "simulated-nodes-cannot-be-reached") {
		t.Fatalf("reading logs: %v", err)
	}
}

func TestTheNextTestGetsTheSameServerEmpty(t *testing.T) {
	t.Run("within one binary", func(t *testing.T) {
		t.Setenv(kubeenv.LenderVariable, "")
		expectTheSameServerEmpty(t)
	})
	t.Run("from a lender", func(t *testing.T) {
		socket := filepath.Join(testenv.BaseEnv(t)["TMPDIR"], "socket")
		listener, err := net.Listen("unix", socket)
		must(t, err)
		defer listener.Close()
		go kubeenv.Lend(listener)
		t.Setenv(kubeenv.LenderVariable, socket)
		expectTheSameServerEmpty(t)
	})
}

func expectTheSameServerEmpty(t *testing.T) {
	var server string
	t.Run("first", func(t *testing.T) {
		k := kubeenv.Start(t)
		server = k.Config.Host
		k.Boot("w-1")
		k.Deployment("web", 3)
		k.Budget("web", 3)
		_, err := k.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "extra"}}, metav1.CreateOptions{})
		must(t, err)
	})
	k := kubeenv.Start(t)
	_, err := k.Client.CoreV1().Namespaces().Get(t.Context(), "extra", metav1.GetOptions{})
	if k.Config.Host != server || len(k.NodeNames()) > 0 || len(k.Pods("web")) > 0 || !apierrors.IsNotFound(err) {
		t.Errorf("server %s (was %s), Nodes %v, pods %v, namespace: %v", k.Config.Host, server, k.NodeNames(), k.PodsByNode("web"), err)
	}
}
