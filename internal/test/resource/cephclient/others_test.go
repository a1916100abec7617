package cephclient_test

import (
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestPoolThatOthersNameIsNotDeleted(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s", delete_on_destroy = true`))
	ws.Apply()
	sim.API.Do(http.MethodPost, "/storage", "storage=images", "type=rbd", "pool=k8s")
	sim.API.Do(http.MethodPost, "/storage", "storage=data", "type=rbd", "pool=ceph-vm", "data-pool=k8s")
	ceph(t, sim, "auth", "add", "client.backup", "osd", "profile rbd pool=ceph-vm, profile rbd pool=k8s")
	ceph(t, sim, "auth", "add", "client.quoted", "osd", `allow r pool "k8s"`)
	ceph(t, sim, "auth", "add", "client.unrelated", "osd", "profile rbd pool=k8s-test namespace=k8s")
	ws.Try("destroy").ExpectError("still in use", "storage images", "storage data", "client.backup", "client.quoted")
	if !hasClient(sim, "k8s") || settings(sim, "k8s") == "" {
		t.Fatal("the client or the pool is gone")
	}
	sim.API.Do(http.MethodDelete, "/storage/images")
	sim.API.Do(http.MethodDelete, "/storage/data")
	ceph(t, sim, "auth", "rm", "client.backup")
	ceph(t, sim, "auth", "rm", "client.quoted")
	ws.Destroy()
	expect.Equal(t, "the pool", settings(sim, "k8s"), "")
}

func TestPoolOfAStorageGetsAWarningAndNoAdviceToDestroyIt(t *testing.T) {
	ws := start(t).Workspace(t).Write(client("k8s", `name = "ceph-vm", delete_on_destroy = true`))
	ws.Plan().ExpectWarning("storage ceph-vm", "delete the VMs' disks")
	ws.Apply()
	for _, warning := range ws.Destroy().ExpectWarning("is kept").Warnings {
		if strings.Contains(warning.String(), "pool destroy") {
			t.Errorf("the destroy advises: %s", warning)
		}
	}
}

func TestMinSizeLoweredByHandIsReportedUntilMended(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s"`))
	ws.Apply()
	sim.API.Do(http.MethodPut, pools+"/k8s", "min_size=1")
	const mend = "pveceph pool set k8s --min_size 2"
	ws.Apply().ExpectWarning(mend)
	key := ws.Env["PVE_SSH_PRIVATE_KEY"]
	delete(ws.Env, "PVE_SSH_PRIVATE_KEY")
	ws.ExpectEmptyPlan().ExpectWarning(mend)
	ws.Env["PVE_SSH_PRIVATE_KEY"] = key
	sim.API.Do(http.MethodPut, pools+"/k8s", "min_size=2")
	ws.Plan().ExpectNoWarnings()
}

func TestRenameToAnExistingClientIsRefusedAtPlan(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s"`))
	ws.Apply()
	ceph(t, sim, "auth", "add", "client.theirs", "mon", "allow r")
	ws.Write(client("theirs", `name = "k8s"`)).Try("plan").ExpectError("theirs already exists", "remove the client k8s")
	delete(ws.Env, "PVE_SSH_PRIVATE_KEY")
	ws.Plan().ExpectWarning("was not refreshed")
}
