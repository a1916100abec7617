package module

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const (
	giveUpVolumes = `drain = { delete_local_volumes = true }`
	rebuilds      = `rollout = { rebuild = true, replace = true }`
)

func workers(count string, more ...string) string {
	return `worker_pools = { w = { ` + strings.Join(append(more, "address_block = 1", "count = "+count), ", ") + ` } }`
}

func smallWorkers(count string) string { return workers(count, "memory_mib = 2048") }

// Package daytwo tries each way of losing a local volume. This shows that the module's permission counts at once,
// and that a driver keeps its storage while volumes are bound.
func TestVolumesAreLostOnlyWithPermissionOrInADestroy(t *testing.T) {
	t.Parallel()
	const oneStorage, noCSI, noCeph = `csi = { storages = { ceph-vm = {} } }`, `csi = null`, `ceph = null`
	w := start(t, testenv.WithSSH())
	before := inventory(w.Sim)
	e := w.create(`distribution = "k3s"`, lone, smallWorkers("3"), `ceph = { pool = { name = "k8s" } }`, `csi = { storages = { local-lvm = {}, ceph-vm = {} } }`)
	e.expectPlansToNameBudgetsAndPodsWithoutRoom()
	expectErased := func(refusal *testenv.Result, node, claim string) {
		t.Helper()
		refusal.ExpectError("Local volumes on "+node+" would be erased", "default/"+claim, "drain.delete_local_volumes = true")
	}

	w.claimDriverVolumes()
	w.k.LocalClaim("db", "prod-w-3", "/var/lib/rancher/k3s/storage/db")
	w.ws.UnderEachCLI(func() {
		refusal := e.try(smallWorkers("2"), oneStorage).Try("plan").ExpectError("Volumes in use need a storage", "default/zonal", "csi.storages")
		for _, other := range []string{"default/shared", "default/far", "default/image"} {
			expect.Lacks(t, "the refusal", refusal.String(), other)
		}
		expectErased(refusal, "prod-w-3", "db")
		e.try(giveUpVolumes).Plan("-replace="+worker("prod-w-3")).ExpectWarning("Local volumes on prod-w-3 are given up", "default/db")
	})
	w.k.DeleteClaim("zonal")
	e.edit(smallWorkers("2"), oneStorage)
	e.try(giveUpVolumes).Using(testenv.Terraform).Plan().
		ExpectWarning("Local volumes on prod-w-3 are given up", "default/db").ExpectWarning("also holds the disks of prod-cp-1 (ceph-vm)")
	w.ws.Apply(testenv.PlanFile)
	expect.Same(t, "Nodes", w.k.NodeNames(), "prod-cp-1", "prod-w-1", "prod-w-2")

	// The permission's withdrawal counts at once too, although the state still has it.
	w.k.LocalClaim("logs", "prod-w-2", "/srv/logs")
	refusal := e.try(smallWorkers("1"), noCSI, noCeph).Try("plan").
		ExpectError("Volumes in use need the CSI token", "default/shared", "Volumes in use need the Ceph client", "default/image")
	expectErased(refusal, "prod-w-2", "logs")
	w.k.DeleteClaim("image")
	e.edit(noCeph).Using(testenv.Tofu).Apply()

	// The destroy goes through past a refused rebuild, and the refused removals of a node and a driver.
	w.k.LocalClaim("cache", "prod-w-1", "/srv/cache")
	e.try(smallWorkers("1"), rebuilds, someKey, noCSI)
	w.expectCleanDestroy(before)
}

// claimDriverVolumes binds a claim on each of the CSI driver's storages, one in another region and one on Ceph.
func (w *world) claimDriverVolumes() {
	const driver = "csi.proxmox.sinextra.dev"
	region := w.ws.Resource(csiToken).Get("region").String()
	fsid := w.ws.Resource("module.cluster.pve_ceph_client.this[0]").Get("fsid").String()
	for name, source := range map[string]corev1.CSIPersistentVolumeSource{
		"zonal":  {Driver: driver, VolumeHandle: region + "/pve1/local-lvm/vm-9999-pvc-1"},
		"shared": {Driver: driver, VolumeHandle: region + "//ceph-vm/vm-9999-pvc-2"},
		"far":    {Driver: driver, VolumeHandle: "elsewhere/pve1/local-lvm/vm-9999-pvc-3"},
		"image":  {Driver: "rbd.csi.ceph.com", VolumeHandle: "1", VolumeAttributes: map[string]string{"clusterID": fsid, "pool": "k8s"}},
	} {
		w.k.Claim(name, corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &source}})
	}
}

// Package forecast tests who is named. This shows that the module gathers a plan's warnings, and loses none.
// It needs three small workers, and leaves them as they were.
func (e *editor) expectPlansToNameBudgetsAndPodsWithoutRoom() {
	const noRoom = "The remaining nodes cannot hold the pods"
	e.k.Deployment("web", 3, kubeenv.WithMemory("900Mi"))
	e.k.Deployment("db", 1, kubeenv.OnNode("prod-w-1"))
	e.k.Budget("web", 3)
	e.k.Budget("db", 1)

	// Each of the two could go alone.
	two := e.try(smallWorkers("1")).Plan().ExpectWarning(noRoom, "default/web-", "memory").ExpectWarning("PodDisruptionBudget default/web")
	expect.Equal(e.t, "the number of warnings", len(warningsOf(two, noRoom))+len(warningsOf(two, "PodDisruptionBudget")), 2)
	e.try().Plan("-replace=" + worker("prod-w-1")).ExpectWarning("PodDisruptionBudget default/db")

	for _, app := range []string{"web", "db"} {
		e.k.DeleteBudget(app)
		expect.NoError(e.t, e.k.Client.AppsV1().Deployments("default").Delete(e.t.Context(), app, metav1.DeleteOptions{}))
	}
}

func TestTheCleanupOfATalosNodeKeepsItsLocalVolumes(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(lines ...string) *testenv.Workspace {
		return w.ws.Write(call(append([]string{staticCluster, `distribution = "talos"`, `kubernetes_version = null`, `install_addons = false`,
			lone, `etcd = { external = true }`, fmt.Sprintf("talos_kubeconfig = file(%q)", w.KubeconfigFile()),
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
