package rollout_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func TestABlockedDrainNamesPodAndBudgetAndRestoresTheNode(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.guard("w-1")
	pod := c.Pods("db")[0]
	_, err := m.retire(t.Context(), hasty)
	wantText(t, err, "default/"+pod.Name, "PodDisruptionBudget default/db (1 healthy, needs 1)", `drain.on_timeout = "force"`, "PVE_FORCE_REMOVAL=w-1")
	m.wantInService()
	if now := c.Pods("db")[0]; now.UID != pod.UID || now.DeletionTimestamp != nil {
		t.Error("the pod was disturbed")
	}
}

func TestEachWayOutOfABlockedDrainWorks(t *testing.T) {
	t.Run("on_timeout force", func(t *testing.T) {
		c := start(t)
		m := c.boot("w-1")
		c.guard("w-1")
		policy, pod := hasty, c.Pods("db")[0]
		policy.Force = true
		m.onPowerOff = func() error {
			await.For(t, "the pod to go", func() bool { return c.PodsByNode("db")["w-1"] == 0 })
			return nil
		}
		wantText(t, m.mustRetire(policy), "removed by force", pod.Name)
	})
	t.Run("PVE_FORCE_REMOVAL", func(t *testing.T) {
		c := start(t)
		m := c.boot("w-1")
		c.guard("w-1")
		c.Pod("debug")
		t.Setenv("PVE_FORCE_REMOVAL", "w-1")
		wantText(t, m.mustRetire(patient), "removed by force", "default/debug")
	})
	t.Run("a budget relaxed during the drain", func(t *testing.T) {
		c := start(t)
		m := c.boot("w-1")
		c.guard("w-1")
		done := make(chan error, 1)
		go func() { _, err := m.retire(t.Context(), patient); done <- err }()
		c.awaitCordon("w-1")
		c.DeleteBudget("db")
		if err := <-done; err != nil || c.Node("w-1") != nil {
			t.Fatalf("error %v, Nodes: %v", err, c.NodeNames())
		}
	})
}

func TestAFailedDrainLiftsOnlyOurOwnCordon(t *testing.T) {
	type edit struct{ manager, patch string }
	killedRun := edit{kube.FieldManager, `{"metadata":{"annotations":{"terraform-provider-pve/cordoned":"true"}},"spec":{"unschedulable":true}}`}
	cordon, uncordon := edit{"kubectl", `{"spec":{"unschedulable":true}}`}, edit{"kubectl", `{"spec":{"unschedulable":null}}`}
	for name, tc := range map[string]struct {
		history       []edit
		staysCordoned bool
	}{
		"an operator's":                   {[]edit{cordon}, true},
		"a killed run's":                  {[]edit{killedRun}, false},
		"an operator's over our old mark": {[]edit{killedRun, uncordon, cordon}, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			m := c.boot("w-1")
			c.guard("w-1")
			for _, e := range tc.history {
				c.patchNode("w-1", e.manager, e.patch)
			}
			_, err := m.retire(t.Context(), hasty)
			wantText(t, err, "could not be drained")
			if got := c.Node("w-1").Spec.Unschedulable; got != tc.staysCordoned {
				t.Errorf("cordoned: %t, want %t", got, tc.staysCordoned)
			}
		})
	}
}

func TestAnInterruptedDrainUncordons(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.guard("w-1")
	ctx, interrupt := context.WithCancel(t.Context())
	done := make(chan error, 1)
	policy := patient
	policy.Force = true
	go func() { _, err := m.retire(ctx, policy); done <- err }()
	c.awaitCordon("w-1")
	interrupt()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the interruption", err)
	}
	m.wantInService()
	if c.Pods("db")[0].DeletionTimestamp != nil {
		t.Error("an interruption was taken for the timeout")
	}
}

func TestProtectedPodsFailTheDrainBeforeAnyEviction(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.Pod("debug")
	c.Deployment("cache", 1, kubeenv.WithEmptyDir)
	c.Deployment("web", 1)
	web := c.Pods("web")[0]
	policy := patient
	policy.DeleteEmptyDirData = false
	_, err := m.retire(t.Context(), policy)
	wantText(t, err, "default/debug", "drain.delete_unmanaged_pods = true", "default/cache-", "drain.delete_emptydir_data = true")
	m.wantInService()
	if now := c.Pods("web")[0]; now.UID != web.UID || now.DeletionTimestamp != nil {
		t.Error("a pod was evicted")
	}
	policy.DeleteEmptyDirData, policy.DeleteUnmanagedPods = true, true
	m.mustRetire(policy)
}

func TestDaemonSetAndMirrorPodsStay(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.DaemonSet("cni")
	_, err := c.Client.CoreV1().Pods(kubeenv.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "etcd-w-1", Labels: map[string]string{"app": "etcd"}, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "hash"},
		},
		Spec: corev1.PodSpec{NodeName: "w-1", Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	before := map[string]types.UID{"cni": c.Pods("cni")[0].UID, "etcd": c.Pods("etcd")[0].UID}
	m.onPowerOff = func() error {
		for app, uid := range before {
			if pods := c.Pods(app); len(pods) != 1 || pods[0].UID != uid || pods[0].DeletionTimestamp != nil {
				t.Errorf("the pod of %s was removed", app)
			}
		}
		return nil
	}
	m.mustRetire(patient)
}

func TestADeadNodeDoesNotHangTheDrain(t *testing.T) {
	t.Run("a silent kubelet never confirms", func(t *testing.T) {
		c := start(t)
		m := c.boot("w-1")
		c.Deployment("web", 2)
		c.Stop(*m.vm.Load())
		m.mustRetire(hasty)
	})
	t.Run("a machine that is off serves no budget", func(t *testing.T) {
		c := start(t)
		m := c.boot("w-1")
		c.guard("w-1")
		c.Stop(*m.vm.Load())
		m.off.Store(true)
		m.mustRetire(hasty)
	})
}

func TestAPodStuckOnALiveNodeIsNamedWithItsFinalizer(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.Deployment("web", 1)
	_, err := c.Client.CoreV1().Pods(kubeenv.Namespace).Patch(t.Context(), c.Pods("web")[0].Name, types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":["example.com/hold"]}}`), metav1.PatchOptions{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = m.retire(t.Context(), hasty)
	wantText(t, err, "held by the finalizers example.com/hold")
	policy := hasty
	policy.Force = true
	m.mustRetire(policy)
}

func TestAPodThatToleratesTheCordonDoesNotHangTheDrain(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.Deployment("operator", 1, func(spec *corev1.PodSpec) {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	m.mustRetire(patient)
}

func TestAPodThatLandsDuringTheDrainIsEvictedToo(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.guard("w-1")
	var evicting atomic.Bool
	c.viaProxy(func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			evicting.Store(true)
		}
		return false
	})
	policy := patient
	policy.DeleteUnmanagedPods = true
	done := make(chan error, 1)
	go func() { _, err := m.retire(t.Context(), policy); done <- err }()
	await.For(t, "the first eviction", evicting.Load)
	c.Pod("late", func(spec *corev1.PodSpec) { spec.NodeName = "w-1" })
	c.DeleteBudget("db")
	if err := <-done; err != nil || len(c.Pods("late")) > 0 {
		t.Fatalf("error %v, late pods: %d", err, len(c.Pods("late")))
	}
}

func TestACordonThatLosesARaceIsRepeatedHoweverShortTheTimeout(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	overtake := sync.OnceFunc(func() { c.patchNode("w-1", "kubelet", `{"metadata":{"labels":{"changed":"yes"}}}`) })
	c.viaProxy(func(r *http.Request) bool {
		if r.Method == http.MethodPatch {
			overtake()
		}
		return false
	})
	m.mustRetire(drain.Policy{Timeout: time.Nanosecond})
}
