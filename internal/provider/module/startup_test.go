package module

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/testenv/expect"
	"terraform-provider-pve/internal/testenv/wait"
)

// writeTiered writes one control plane, and workers whose label outdates them.
func (w *world) writeTiered(workers int, tier string, lines ...string) {
	w.ws.Write(call(append([]string{
		staticCluster, w.loopback(), `control_plane = { count = 1 }`,
		pools(fmt.Sprintf(`general = { count = %d, address_block = 1, labels = { tier = %q }, taints = ["own=yes:NoSchedule"] }`, workers, tier)),
	}, lines...)...))
}

func TestNoApplySucceedsWhileTheCCMKeepsPodsOffANode(t *testing.T) {
	t.Parallel()
	const (
		install = `install_addons = true`
		rebuild = `rollout = { rebuild = true }`
		// The CCM's pod fits no node, and the one before it does not stay.
		brokenCCM = `addons = { ccm = { replace = { "node-role.kubernetes.io/control-plane, operator: Exists }" = "nowhere, operator: Exists }", ` +
			`"\n  selector:" = "\n  strategy: { rollingUpdate: { maxUnavailable: 1 } }\n  selector:" } } }`
	)
	w := start(t)
	w.ws.AddModule()
	w.pinStandIns()

	w.k.SetCCMDown(true)
	w.writeTiered(2, "a", install)
	w.ws.Run("get")
	w.ws.Apply("-target=module.cluster.pve_k8s_node_vm.worker")
	w.writeTiered(2, "a", install, `timeouts = { create = "6s" }`)
	w.ws.Try("apply").ExpectError("The nodes cannot run pods", "prod-general-2 had the taint "+kubesim.Uninitialized, "kube-system/ccm")
	w.k.SetCCMDown(false)
	w.writeTiered(2, "a", install)
	w.ws.Apply()
	w.k.AwaitTaints("prod-general-2", "own=yes:NoSchedule")

	w.writeTiered(2, "a", install, brokenCCM)
	w.ws.Apply()
	wait.For(t, "the CCM to stop", func() bool { return len(w.readyPods("ccm")) == 0 })
	stuck, _ := w.during(func() {
		for _, limit := range []string{"15s", "4s"} {
			w.writeTiered(2, "b", install, brokenCCM, rebuild, fmt.Sprintf(`timeouts = { update = %q }`, limit))
			w.ws.Try("apply").ExpectError("cannot run pods after its rebuild", kubesim.Uninitialized, "cloud controller manager", "Pod kube-system/ccm-", "has no node")
		}
	})
	expect.Equal(t, "nodes rebuilt by two applies", len(stuck), 1)

	w.writeTiered(2, "b", install, rebuild)
	if boots, _ := w.during(func() { w.ws.Apply() }); len(boots) != 1 || boots[0] == stuck[0] {
		t.Errorf("after %v, the apply that mends the CCM rebuilt %v", stuck, boots)
	}
	w.k.AwaitTaints(stuck[0], "own=yes:NoSchedule")
	w.ws.ExpectEmptyPlan()
}

func TestACCMThatIsLeftToHelmIsWaitedForOnceItHasRun(t *testing.T) {
	t.Parallel()
	const impatient, rebuild = `timeouts = { update = "4s" }`, `rollout = { rebuild = true }`
	w := start(t)
	w.k.SetCCMDown(true)
	w.ws.AddModule()
	w.writeTiered(1, "a")
	w.ws.Run("get")
	w.ws.Apply().ExpectWarning("The nodes cannot run pods yet", kubesim.Uninitialized)
	expect.Contains(t, "the kubeconfig", w.ws.Resource(clusterAddress).Get("kubeconfig").String(), w.k.Config.Host)
	w.k.SetCCMDown(false)
	w.k.AwaitTaints("prod-general-1", "own=yes:NoSchedule")
	w.k.AwaitTaints("prod-cp-1", "node-role.kubernetes.io/control-plane:NoSchedule")

	w.k.SetCCMDown(true)
	w.writeTiered(2, "a", impatient)
	w.ws.Try("apply", "-replace="+worker("prod-general-1")).ExpectError("prod-general-1, prod-general-2 had the taint " + kubesim.Uninitialized)

	// No roll is under way, so only the taints tell the gate that the workers are down.
	w.writeTiered(2, "a", impatient, `control_plane = { count = 1, cores = 4 }`, `rollout = { reboot = true }`)
	_, stops := w.during(func() { w.ws.Try("apply").ExpectError("prod-cp-1 cannot go down", "takes no pods") })
	expect.Same(t, "nodes stopped", stops)

	w.k.SetCCMDown(false)
	w.writeTiered(2, "a")
	w.ws.Apply()

	// Where Helm has the cure, an apply without rollout gets as far as the kubeconfig.
	w.k.SetCCMDown(true)
	w.writeTiered(2, "b", rebuild, `timeouts = { update = "12s" }`)
	w.ws.Try("apply").ExpectError("cannot run pods after its rebuild", "No Deployment or DaemonSet", "once without rollout")
	w.writeTiered(2, "b")
	w.ws.Apply()
}
