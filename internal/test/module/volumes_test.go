package module

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const (
	giveUpVolumes = `drain = { delete_local_volumes = true }`
	rebuilds      = `rollout = { rebuild = true, replace = true }`
)

// editableK3s has one control plane, and the lines of each call come on top of it.
func (w *world) editableK3s(base ...string) func(lines ...string) *testenv.Workspace {
	w.ws.AddModule()
	with := func(lines ...string) *testenv.Workspace {
		return w.ws.Write(call(slices.Concat([]string{staticCluster, w.loopback(), `distribution = "k3s"`, `control_plane = { count = 1 }`}, base, lines)...))
	}
	with().Run("get")
	w.ws.Apply()
	return with
}

func workers(count string, more ...string) string {
	return `worker_pools = { w = { ` + strings.Join(append(more, "address_block = 1", "count = "+count), ", ") + ` } }`
}

func (w *world) expectInService(name string) {
	w.t.Helper()
	node := w.k.Node(name)
	expect.Equal(w.t, name+" is in service", node != nil && !node.Spec.Unschedulable && w.k.Ready(name), true)
}

func TestNoEditErasesALocalVolumeUnasked(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := start(t)
		w.ws.Using(cli)
		before := inventory(w.Sim)
		with := w.editableK3s(workers("3"))
		refused := func(result *testenv.Result, node, claim string) {
			t.Helper()
			result.ExpectError("Local volumes on "+node+" would be erased", "default/"+claim, "drain.delete_local_volumes = true")
		}

		// A claim that binds after the plan.
		with(workers("2")).Plan()
		w.k.LocalClaim("db", "prod-w-3", "/var/lib/rancher/k3s/storage/db")
		refused(w.ws.Try("apply", testenv.PlanFile), "prod-w-3", "db")
		w.expectInService("prod-w-3")
		refused(w.ws.Try("plan"), "prod-w-3", "db")

		// The permission counts in the edit that removes the node.
		with(workers("2"), giveUpVolumes).Plan().ExpectWarning("Local volumes on prod-w-3 are given up", "default/db")
		w.ws.Apply(testenv.PlanFile)
		expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-1", "prod-w-1", "prod-w-2")

		// So does its withdrawal, although the state still has it.
		w.k.LocalClaim("logs", "prod-w-2", "/srv/logs")
		refused(with(workers("1")).Try("plan"), "prod-w-2", "logs")
		with(workers("2")).Apply()

		replace := "-replace=" + worker("prod-w-2")
		refused(w.ws.Try("plan", replace), "prod-w-2", "logs")
		refused(with(workers("2"), rebuilds, someKey).Try("plan"), "prod-w-2", "logs")
		refused(with(workers("2", `storage = "local-lvm"`), rebuilds).Try("plan"), "prod-w-2", "logs")
		with(workers("2"), giveUpVolumes).Plan(replace).ExpectWarning("Local volumes on prod-w-2 are given up", "default/logs")

		with(workers("2")).Run("taint", worker("prod-w-2"))
		refused(w.ws.Try("plan"), "prod-w-2", "logs")
		boots, _ := w.during(func() { with(workers("2"), giveUpVolumes).Apply().ExpectWarning("are given up", "default/logs") })
		expect.Same(t, "boots", boots, "prod-w-2")

		// The destroy goes through past a refused rebuild and a refused removal.
		with(workers("2")).Apply()
		w.k.LocalClaim("cache", "prod-w-1", "/srv/cache")
		with(workers("1"), rebuilds, someKey)
		w.expectCleanDestroy(before)
	})
}

func TestAVolumeOnADataDiskSurvivesARebuildButNoRemoval(t *testing.T) {
	t.Parallel()
	w := start(t)
	const disks = `data_disks = { data = { size_gib = 1 } }, user_data = "#cloud-config\nmounts: [[/dev/disk/by-id/virtio-data, /data]]\n"`
	with := w.editableK3s(workers("1", disks), rebuilds)
	w.k.LocalClaim("db", "prod-w-1", "/data/db")
	with(workers("0", disks)).Try("plan").ExpectError("Local volumes on prod-w-1 would be erased", "default/db")

	w.SetGuestBehaviour("prod-w-1", pvesim.GuestBehaviour{NoAgent: true})
	with(someKey).Try("plan").ExpectError("default/db", "The guest agent could not be asked")
	w.SetGuestBehaviour("prod-w-1", pvesim.GuestBehaviour{})

	// A claim that binds while a budget holds the drain.
	w.k.Deployment("web", 1, kubeenv.OnNode("prod-w-1"))
	w.k.Budget("web", 1)
	apply := w.ws.Start("apply")
	await.For(t, "the cordon", func() bool { return w.k.Node("prod-w-1").Spec.Unschedulable })
	w.k.LocalClaim("beside", "prod-w-1", "/database")
	w.k.DeleteBudget("web")
	failed := apply.Wait().ExpectError("Local volumes on prod-w-1 would be erased", "default/beside")
	expect.Lacks(t, "the refusal", failed.String(), "default/db")
	w.expectInService("prod-w-1")

	w.k.DeleteClaim("beside")
	boots, _ := w.during(func() { w.ws.Apply() })
	expect.Same(t, "boots", boots, "prod-w-1")
}

func TestTheCleanupOfATalosNodeKeepsItsLocalVolumes(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(lines ...string) *testenv.Workspace {
		return w.ws.Write(call(append([]string{staticCluster, `distribution = "talos"`, `kubernetes_version = null`, `install_addons = false`,
			`control_plane = { count = 1 }`, `etcd = { external = true }`, fmt.Sprintf("talos_kubeconfig = file(%q)", w.KubeconfigFile()),
			`talos = { control_plane_config = "machine: {type: controlplane}", worker_config = "machine: {type: worker}" }`}, lines...)...))
	}
	with(workers("2")).AddModule().Run("get")
	w.ws.Apply()
	w.k.LocalClaim("db", "prod-w-2", "/var/mnt/db")
	w.k.LocalClaim("logs", "prod-w-1", "/var/mnt/logs")
	w.ws.Try("plan", "-replace="+worker("prod-w-2")).ExpectError("Local volumes on prod-w-2 would be erased")
	with(workers("1")).Try("plan").ExpectError("Local volumes on prod-w-2 would be erased", "default/db", "in this same apply")
	with(workers("1"), giveUpVolumes).Apply().ExpectWarning("are given up", "default/db")
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-1", "prod-w-1")

	with(workers("1")).Apply()
	with(workers("0")).Destroy()
	expect.Same(t, "the VMs", w.API.VMNames())
}

func TestThePlanNamesBudgetsAndPodsWithoutRoom(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := w.editableK3s(workers("3", "memory_mib = 2048"))
	w.k.Deployment("web", 3, kubeenv.WithMemory("900Mi"))
	w.k.Deployment("db", 1, kubeenv.OnNode("prod-w-1"))
	w.k.Budget("web", 3)
	w.k.Budget("db", 1)
	const noRoom = "The remaining nodes cannot hold the pods"
	said := func(result *testenv.Result, phrase string) string {
		return strings.Join(warningsOf(result, phrase), "\n")
	}
	w.ws.ExpectEmptyPlan().ExpectNoWarnings()

	one := with(workers("2", "memory_mib = 2048")).Plan().ExpectWarning("PodDisruptionBudget default/web allows no eviction", "3 healthy pods and needs 3")
	expect.Equal(t, "the warnings of what is not in the way", said(one, "default/db")+said(one, noRoom), "")

	// Each of the two could go alone.
	two := with(workers("1", "memory_mib = 2048")).Plan().ExpectWarning(noRoom, "default/web-", "memory")
	expect.Equal(t, "the number of warnings", len(warningsOf(two, noRoom))+len(warningsOf(two, "PodDisruptionBudget")), 2)

	with(workers("3", "memory_mib = 4096"), `rollout = { reboot = true }`).Plan().
		ExpectWarning("PodDisruptionBudget default/db").ExpectWarning(noRoom, "default/db-", "from prod-w-1")
	with().Plan("-replace=" + worker("prod-w-1")).ExpectWarning("PodDisruptionBudget default/db")
}
