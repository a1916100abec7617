package module

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// secret returns one key of a Secret that must exist.
func (w *world) secret(namespace, name, key string) string {
	w.t.Helper()
	secret, err := w.k.Client.CoreV1().Secrets(namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		w.t.Fatal(err)
	}
	return string(secret.Data[key])
}

func (w *world) expectCleanDestroy(before []string) {
	w.t.Helper()
	w.ws.Destroy()
	expect.Same(w.t, "Proxmox after the destroy", inventory(w.Sim), before...)
	expect.Same(w.t, "Nodes after the destroy", w.k.NodeNames())
}

// expectCleanButForFiles allows for what a token with the least privileges leaves: its roles, and the
// uploads that it may not delete.
func expectCleanButForFiles(t *testing.T, sim *testenv.Sim, before []string) {
	t.Helper()
	after := slices.DeleteFunc(inventory(sim), func(item string) bool {
		return strings.HasPrefix(item, "roleid Terraform-") || strings.HasPrefix(item, "local:import/")
	})
	expect.Same(t, "Proxmox after the destroy", after, before...)
}

func (w *world) expectBareDestroy(before []string) *testenv.Result {
	w.t.Helper()
	result := w.ws.Destroy()
	expectCleanButForFiles(w.t, w.Sim, before)
	expect.Same(w.t, "Nodes after the destroy", w.k.NodeNames())
	return result
}

func TestTheHomelabExampleRunsOnOneHost(t *testing.T) {
	t.Parallel()
	w := startBare(t, testenv.WithHosts(1, 32), testenv.WithRelease(8))
	before := inventory(w.Sim)
	w.ws.Env["TF_VAR_image_checksum"] = "overridden"
	w.ws.UseExample("homelab", override("cluster", w.loopback(), w.image())).ApplyPastingGrants(w.Sim)

	expect.Same(t, "Nodes", w.k.NodeNames(), "home-cp-1", "home-general-1", "home-general-2")
	expect.Same(t, "VMs under HA", w.underHA())
	expect.Equal(t, "where a schedulable control plane lets the CSI driver attach disks", w.ws.Resource(csiToken).Get("disks_on").String(), "nodes")
	expect.Equal(t, "a worker's address", w.ws.Output("nodes").Get("home-general-2.ipv4_address").String(), "192.0.2.62")
	expect.Equal(t, "a worker joins at the control plane's address", strings.Contains(unpacked(w.guest("home-general-1").UserData), "192.0.2.11:6443"), true)
	expect.Equal(t, "the kubeconfig is an output", strings.Contains(w.ws.Output("kubeconfig").String(), "server: https://127.0.0.1"), true)
	w.ws.ExpectEmptyPlan()

	// Something stays in the state, so the second destroy first plans to make the pool again.
	w.ws.Destroy("-target=module.cluster.pve_pool.this")
	expect.Same(t, "the VMs", w.API.VMNames())
	expect.Lacks(t, "the second destroy", w.expectBareDestroy(before).String(), "not ready")
}

func TestTheKubeadmExampleHasCephAndHA(t *testing.T) {
	t.Parallel()
	w := startBare(t, testenv.WithSSH())
	w.ws.Env["TF_VAR_image_checksum"] = "overridden"
	boots, _ := w.during(func() {
		w.ws.Using(testenv.Terraform).UseExample("kubeadm-ceph", override("cluster", w.loopback(), w.image())).ApplyPastingGrants(w.Sim)
	})

	expect.Equal(t, "the order of first boots", roles(boots), "cccwww")
	expect.Same(t, "VMs under HA", w.underHA(), "prod-cp-1", "prod-cp-2", "prod-cp-3")
	expect.Equal(t, "the batch pool is tainted", strings.Contains(unpacked(w.guest("prod-batch-1").UserData), "workload"), true)
	expect.Equal(t, "the general pool is tainted", strings.Contains(unpacked(w.guest("prod-general-1").UserData), "workload"), false)
	key := strings.TrimSpace(w.RunCeph("ceph", "auth", "get-key", "client.k8s-prod").Stdout)
	expect.Equal(t, "Ceph's key is in the Helm values", key != "" && strings.Contains(w.ws.Output("ceph_helm_values").String(), key), true)
	w.ws.ExpectEmptyPlan()

	w.TakeDown("pve3")
	if action, found := w.ws.Plan().Actions["module.cluster.pve_ha_group.control_plane[0]"]; found {
		t.Errorf("a lost host plans to %s the HA group", action)
	}
}

func TestWorkersOfAnOutsideClusterKeepTheirJoinFileAndLeaveWithinBudgets(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	before := inventory(w.Sim)
	const joinFile = "#cloud-config\nruncmd:\n  - join --token first\n"
	w.ws.WriteFile("join.yaml", joinFile)
	w.ws.Env["TF_VAR_join_file"], w.ws.Env["TF_VAR_kubeconfig"] = "join.yaml", w.KubeconfigFile()
	w.ws.UseExample("outside-cluster", override("cluster", `drain = { timeout = "1s" }`)).ApplyPastingGrants(w.Sim)

	expect.Same(t, "Nodes", w.k.NodeNames(), "edge-general-1", "edge-general-2")
	expect.Equal(t, "the user data", string(w.guest("edge-general-1").UserData), joinFile)
	expect.Equal(t, "the vendor data installs the agent", strings.Contains(unpacked(w.guest("edge-general-1").VendorData), "qemu-guest-agent"), true)
	w.ws.WriteFile("join.yaml", strings.Replace(joinFile, "first", "fresh", 1))
	w.ws.ExpectEmptyPlan()

	w.k.Deployment("web", 1)
	w.k.Budget("web", 1)
	w.ws.Try("destroy").ExpectError("web")
	w.k.DeleteBudget("web")
	// A busy machine can take more than that second to stop the pod.
	w.ws.UseExample("outside-cluster", override("cluster", `drain = { timeout = "2m" }`)).Apply()
	w.expectBareDestroy(before)
}

func TestOneClusterSpansTwoRegions(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	reattach.Detach(w.ws)
	west := testenv.Start(t, testenv.WithKubernetes(w.journal), testenv.WithBareToken(), testenv.WithStockStorage(),
		testenv.WithWorld(func(world *pvesim.World) { world.ClusterName = "pve-dc2" }))
	before, westBefore := inventory(w.Sim), inventory(west)
	region := func(sim *testenv.Sim) string {
		return fmt.Sprintf("{ endpoint = %q, api_token = %q, ca_certificate = %q }", sim.URL(), sim.Token(testenv.BareToken), sim.CACertificate())
	}
	w.ws.Env["TF_VAR_proxmox"] = fmt.Sprintf("{ east = %s, west = %s }", region(w.Sim), region(west))
	w.ws.UseExample("two-regions", override("cluster", w.loopback(), "control_plane = { count = 1 }")+override("west", w.loopback()))
	boots, _ := w.during(func() { w.ws.ApplyPastingGrants(w.Sim, west) })

	expect.Equal(t, "the order of first boots", roles(boots), "cwww")
	expect.Same(t, "the west's VMs", west.API.VMNames(), "prod-west-general-1", "prod-west-general-2")
	expect.Equal(t, "a western provider id", w.ws.Output("nodes").Get("prod-west-general-1.provider_id").String(),
		fmt.Sprint("proxmox://pve-dc2/", west.API.VMNamed("prod-west-general-1").ID))
	expect.Equal(t, "the west joins at the east's address", strings.Contains(unpacked(w.guest("prod-west-general-1").UserData), "192.0.2.10:6443"), true)
	for _, config := range []string{
		w.secret("kube-system", "proxmox-cloud-controller-manager", "config.yaml"), w.secret("csi-proxmox", "proxmox-csi-plugin", "config.yaml"),
	} {
		expect.Equal(t, "an add-on knows both regions", strings.Contains(config, "pve-dc1") && strings.Contains(config, "pve-dc2"), true)
	}
	w.ws.UnderEachCLI(func() { w.ws.ExpectEmptyPlan() })

	// The teardown that the east declares covers the west's nodes.
	w.k.Deployment("web", 3)
	w.k.Budget("web", 3)
	w.expectBareDestroy(before)
	expectCleanButForFiles(t, west, westBefore)
}
