package cephclient_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	address = "pve_ceph_client.a"
	pools   = "/nodes/pve2/ceph/pool"
)

func client(name, pool string) string {
	return fmt.Sprintf("resource \"pve_ceph_client\" \"a\" {\n name = %q\n pool = { %s }\n}\n", name, pool)
}

func start(t *testing.T, options ...testenv.Option) *testenv.Sim {
	t.Helper()
	t.Parallel()
	return testenv.Start(t, append(options, testenv.WithSSH())...)
}

func ceph(t *testing.T, sim *testenv.Sim, args ...string) string {
	t.Helper()
	result := sim.RunCeph("ceph", args...)
	if result.Exit != 0 {
		t.Fatalf("ceph %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

func hasClient(sim *testenv.Sim, name string) bool {
	return sim.RunCeph("ceph", "auth", "get", "client."+name).Exit == 0
}

// settings is "size/min_size/autoscaling", or empty for a pool that is missing.
func settings(sim *testenv.Sim, name string) string {
	var list []map[string]testenv.Text
	sim.API.Get(&list, pools)
	for _, pool := range list {
		if string(pool["pool_name"]) == name {
			return fmt.Sprintf("%s/%s/%s", pool["size"], pool["min_size"], pool["pg_autoscale_mode"])
		}
	}
	return ""
}

func TestDestroyRemovesTheClientAndKeepsThePool(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t, testenv.WithSSH(), testenv.WithRelease(map[testenv.CLI]int{testenv.Tofu: 9, testenv.Terraform: 8}[cli]))
		sim.TakeDown("pve3")
		ws := sim.Workspace(t).Using(cli).Write(client("k8s", `name = "k8s"`))
		ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", ws.Dir+"/trace.log"
		ws.Apply().ExpectNoWarnings()
		key := ws.Resource(address).Get("key").String()
		expect.Equal(t, "the pool", settings(sim, "k8s"), "3/2/on")
		if !sim.CephPoolInitialized("k8s") || key == "" || !strings.Contains(ceph(t, sim, "auth", "get", "client.k8s"), key) {
			t.Fatal("the pool is not initialised, or the key is not the client's")
		}
		ws.ExpectEmptyPlan()
		ws.Destroy()
		if hasClient(sim, "k8s") || settings(sim, "k8s") == "" {
			t.Error("the client is still there, or the pool is not")
		}
		if log := ws.ReadFile("trace.log"); strings.Contains(log, key) || !strings.Contains(log, "ceph auth get") {
			t.Error("the log has the key, or lacks the commands")
		}
	})
}

func TestHostThatSSHCannotReachIsSkipped(t *testing.T) {
	sim, other := start(t), testenv.Start(t, testenv.WithSSH())
	other.TakeDown("pve1")
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s"`))
	dead, _, _ := strings.Cut(other.Env()["PVE_SSH_ADDRESSES"], ",")
	_, alive, _ := strings.Cut(ws.Env["PVE_SSH_ADDRESSES"], ",")
	ws.Env["PVE_SSH_ADDRESSES"] = dead + "," + alive
	sim.Inject(pvesim.Fault{Path: "^/nodes/pve1/", Status: 595, Message: "No route to host"})
	ws.Apply()
	expect.Equal(t, "the pool", settings(sim, "k8s"), "3/2/on")
}

func TestExistingPoolChangesOnlyAsAskedAndIsNeverDeleted(t *testing.T) {
	sim := start(t)
	sim.API.Do(http.MethodPost, pools, "name=shared", "size=4", "min_size=3")
	ws := sim.Workspace(t).Write(client("k8s", `name = "shared", autoscale = false, delete_on_destroy = true`))
	if writes := sim.WritesDuring(func() { ws.Apply() }); len(writes) > 0 {
		t.Fatalf("the apply wrote %v", writes)
	}
	ws.Write(client("k8s", `name = "shared", size = 2`)).Try("plan").ExpectError("min_size would be 3")
	ws.Write(client("k8s", `name = "shared", size = 3, delete_on_destroy = true`)).Apply().ExpectWarning("will be changed", "size from 4 to 3")
	ws.Destroy().ExpectWarning("is kept")
	expect.Equal(t, "the pool", settings(sim, "shared"), "3/3/warn")
}

func TestWhatIsDeletedByHandIsMadeAgain(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s", size = 2`))
	ws.Apply()
	ceph(t, sim, "auth", "rm", "client.k8s")
	expect.Equal(t, "the action", ws.Apply().Actions[address], "create")
	sim.API.Do(http.MethodDelete, pools+"/k8s")
	expect.Equal(t, "the action", ws.Apply().Actions[address], "update")
	expect.Equal(t, "the pool", settings(sim, "k8s"), "2/2/on")
	ws.ExpectEmptyPlan()
}

func TestSameNamesMadeByOthersAreNotOurs(t *testing.T) {
	sim := start(t)
	config := client("k8s", `name = "k8s", delete_on_destroy = true`)
	ws := sim.Workspace(t).Write(config)
	ws.Apply()
	sim.Workspace(t).Write(config).Try("apply").ExpectError("already exists")

	sim.API.Do(http.MethodDelete, pools+"/k8s")
	sim.API.Do(http.MethodPost, pools, "name=k8s")
	ws.Destroy("-refresh=false").ExpectWarning("is kept")
	ws.Apply()
	ceph(t, sim, "auth", "rm", "client.k8s")
	ceph(t, sim, "auth", "add", "client.k8s", "mon", "allow r")
	ws.Plan().ExpectWarning("has another key")
	ws.Destroy("-refresh=false").ExpectWarning("has another key")
	if !hasClient(sim, "k8s") || settings(sim, "k8s") != "3/2/warn" {
		t.Error("their client or their pool was touched")
	}
}

func TestKilledCreateConverges(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s"`))
	hold := make(chan struct{})
	sim.Inject(pvesim.Fault{Path: "/tasks/.*/status", Times: 1, Hold: hold})
	running := ws.Start("apply")
	await.For(t, "the pool", func() bool { return settings(sim, "k8s") != "" })
	running.Kill()
	close(hold)
	// What a run leaves that is killed later, just after it made the client.
	ceph(t, sim, "config-key", "set", "terraform-provider-pve/client/k8s", `{"version":1,"client":"k8s","pool":"k8s"}`)
	ceph(t, sim, "auth", "add", "client.k8s", "mon", "profile rbd", "osd", "profile rbd pool=k8s", "mgr", "profile rbd pool=k8s")
	ws.Apply("-lock=false")
	if !ws.Resource(address).Get("pool_owned").Bool() || !sim.CephPoolInitialized("k8s") {
		t.Error("the pool is not ours, or not initialised")
	}
}

func TestPlanWithoutSSHKeepsTheState(t *testing.T) {
	ws := start(t).Workspace(t).Write(client("k8s", `name = "k8s"`))
	ws.Apply()
	delete(ws.Env, "PVE_SSH_PRIVATE_KEY")
	ws.ExpectEmptyPlan().ExpectWarning("was not refreshed")
	ws.Try("destroy").ExpectError("ssh")
}

func TestImportTakesOnlyAClientOfOnePool(t *testing.T) {
	sim := start(t)
	sim.API.Do(http.MethodPost, pools, "name=k8s")
	ceph(t, sim, "auth", "add", "client.k8s", "mon", "profile rbd", "osd", "profile rbd pool=k8s", "mgr", "profile rbd pool=k8s")
	ceph(t, sim, "auth", "add", "client.wide", "mon", "profile rbd", "osd", "profile rbd pool=k8s, profile rbd pool=vms")
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s"`))
	for id, phrase := range map[string]string{"client.admin": "administrator", "wide": "not one for a single RBD pool"} {
		ws.Write(client("k8s", `name = "k8s"`) + fmt.Sprintf("import {\n to = %s\n id = %q\n}", address, id)).Try("plan").ExpectError(phrase)
	}
	ws.Write(client("k8s", `name = "k8s"`)).Import(address, "k8s")
	ws.ExpectEmptyPlan()
}

func TestValuesKnownOnlyAtApplyAndRenamesSettle(t *testing.T) {
	sim := start(t)
	ws := sim.Workspace(t)
	const config = `
		resource "terraform_data" "late" { input = %q }
		resource "pve_ceph_client" "a" {
			name          = %q
			pool          = terraform_data.late.output == "" ? { name = "other" } : { name = "k8s" }
			storage_class = { name = terraform_data.late.output }
		}`
	ws.Writef(config, "one", "old").Apply()
	ws.Writef(config, "two", "old").Apply()
	ws.Writef(config, "two", "new").Apply().ExpectWarning("is replaced")
	ws.ExpectEmptyPlan()
	if hasClient(sim, "old") || !hasClient(sim, "new") || !strings.Contains(ws.Resource(address).Get("helm_values").String(), "name: two") {
		t.Error("the client or its StorageClass was not renamed")
	}
}

func TestBadInputIsRefusedAtPlan(t *testing.T) {
	sim := start(t)
	sim.API.Do(http.MethodPost, pools, "name=files", "application=cephfs")
	ws := sim.Workspace(t)
	several := func(configs ...string) (all string) {
		for i, config := range configs {
			all += strings.Replace(config, `"a"`, fmt.Sprintf(`"a%d"`, i), 1)
		}
		return all
	}
	ws.Write(several(
		client("admin", `name = "p", min_size = 1`), client("bootstrap-osd", `name = "p, allow *"`),
		client("client.k8s", `name = "--help"`), client("a;$(id)", `name = "p"`),
	)).Try("plan").ExpectError(`"admin"`, "administrator").ExpectError("pool.min_size = 1").ExpectError(`"bootstrap-osd"`, "daemons").
		ExpectError(`pool.name cannot be "p, allow *"`).ExpectError("leave out the prefix").ExpectError(`cannot be "--help"`).ExpectError(`cannot be "a;$(id)"`)
	ws.Write(several(client("x", `name = "files"`), client("y", `name = "p", min_size = 4`))).
		Try("plan").ExpectError("not for RBD", "cephfs").ExpectError("could never take a write")

	bare := testenv.Start(t, testenv.WithSSH(), testenv.WithWorld(func(w *pvesim.World) { w.Ceph = nil }))
	bare.Workspace(t).Write(client("k8s", `name = "k8s"`)).Try("plan").ExpectError("pveceph install")
}
