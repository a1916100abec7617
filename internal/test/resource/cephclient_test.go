package resource

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const cephAddress, cephPools = "pve_ceph_client.a", "/nodes/pve2/ceph/pool"

func cephClient(label, name, pool string) string {
	return block("pve_ceph_client", label, fmt.Sprintf("name = %q\npool = { %s }", name, pool))
}

func runCeph(t *testing.T, sim *testenv.Sim, args ...string) string {
	t.Helper()
	result := sim.RunCeph("ceph", args...)
	if result.Exit != 0 {
		t.Fatalf("ceph %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

func hasCephClient(sim *testenv.Sim, name string) bool {
	return sim.RunCeph("ceph", "auth", "get", "client."+name).Exit == 0
}

// cephPool is "size/min_size/autoscaling", or empty for a pool that is missing.
func cephPool(sim *testenv.Sim, name string) string {
	var list []map[string]testenv.Text
	sim.API.Get(&list, cephPools)
	for _, pool := range list {
		if string(pool["pool_name"]) == name {
			return fmt.Sprintf("%s/%s/%s", pool["size"], pool["min_size"], pool["pg_autoscale_mode"])
		}
	}
	return ""
}

// withTokenFor adds Sim.TokenOf(name), which has the privileges of jobs that share a path.
func withTokenFor(name string, jobs ...permission.Job) []testenv.Option {
	var privileges []string
	for _, job := range jobs {
		privileges = append(privileges, job.Privileges...)
	}
	return []testenv.Option{
		testenv.WithWorld(func(w *pvesim.World) {
			if w.Roles == nil {
				w.Roles = map[string][]string{}
			}
			w.Roles[name] = privileges
		}),
		testenv.WithToken(name, testenv.Grant{Path: jobs[0].Path, Role: name}),
	}
}

func TestACephKeyReachesTheStateAndNoLog(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH(), testenv.WithRelease(8))
	ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", ws.Dir+"/trace.log"
	ws.Using(testenv.Terraform).Write(cephClient("a", "k8s", `name = "k8s"`) + cephClient("b", "fixed", `name = "fixed", autoscale = false`)).Apply().ExpectNoWarnings()
	made := ws.Resource(cephAddress)
	key := made.Get("key").String()
	expect.Equal(t, "the pools", cephPool(sim, "k8s")+" "+cephPool(sim, "fixed"), "3/2/on 3/2/off")
	expect.Equal(t, "the user and the fsid", made.Get("user_id").String()+" "+made.Get("fsid").String(), "k8s "+cephFSID(t, sim))
	if key == "" || !strings.Contains(runCeph(t, sim, "auth", "get", "client.k8s"), key) {
		t.Fatal("the key is not the client's")
	}
	ws.ExpectEmptyPlan()
	ws.Destroy()
	if hasCephClient(sim, "k8s") || cephPool(sim, "k8s") == "" {
		t.Error("the client is still there, or the pool is not")
	}
	if log := ws.ReadFile("trace.log"); strings.Contains(log, key) || !strings.Contains(log, "ceph auth get") {
		t.Error("the log has the key, or lacks the commands")
	}
}

func cephFSID(t *testing.T, sim *testenv.Sim) string {
	t.Helper()
	var monitors struct{ FSID string }
	expect.NoError(t, json.Unmarshal([]byte(runCeph(t, sim, "mon", "dump", "--format", "json")), &monitors))
	return monitors.FSID
}

func TestTheDocumentedCephPrivilegesSufficeAndEachIsNamedWhenMissing(t *testing.T) {
	sim, ws := start(t, slices.Concat([]testenv.Option{testenv.WithSSH()}, withTokenFor("both", permission.ReadCeph, permission.ChangeCephPool),
		withTokenFor("reader", permission.ReadCeph), withTokenFor("blind", permission.ChangeCephPool))...)
	ws.Write(cephClient("a", "k8s", `name = "k8s", delete_on_destroy = true`))
	as := func(name string) *testenv.Workspace {
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf(name)
		return ws
	}
	as("reader").Try("plan").ExpectError("Sys.Modify on /", "pveum")
	as("blind").Try("plan").ExpectError("Sys.Audit on /", "pveum")
	as("both").Apply()
	key := ws.Resource(cephAddress).Get("key").String()

	runCeph(t, sim, "auth", "caps", "client.k8s", "mon", "allow r")
	expect.Equal(t, "the action", as("reader").Apply().Actions[cephAddress], "update")
	expect.Contains(t, "the caps", runCeph(t, sim, "auth", "get", "client.k8s"), "profile rbd pool=k8s")
	expect.Equal(t, "whether the key is kept", ws.Resource(cephAddress).Get("key").String() == key, true)
	as("reader").Try("plan", "-destroy").ExpectError("Sys.Modify on /")
	as("blind").Try("plan").ExpectError("Sys.Audit on /", "pveum")
	as("both").Destroy()
	expect.Equal(t, "the pool", cephPool(sim, "k8s"), "")
}

func TestWhatIsChangedInCephByHandIsMadeAgainOrReported(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH())
	config := cephClient("a", "k8s", `name = "k8s", size = 2`)
	ws.Write(config).Apply()
	runCeph(t, sim, "auth", "rm", "client.k8s")
	expect.Equal(t, "the action", ws.Apply().Actions[cephAddress], "create")
	sim.API.Do(http.MethodDelete, cephPools+"/k8s")
	expect.Equal(t, "the action", ws.Apply().Actions[cephAddress], "update")
	expect.Equal(t, "the pool", cephPool(sim, "k8s"), "2/2/on")
	expect.Equal(t, "pool_owned", ws.Resource(cephAddress).Get("pool_owned").Bool(), true)

	sim.API.Do(http.MethodPut, cephPools+"/k8s", "min_size=1")
	const mend = "pveceph pool set k8s --min_size 2"
	ws.Apply().ExpectWarning(mend)
	runCeph(t, sim, "auth", "add", "client.theirs", "mon", "allow r")
	renamed := cephClient("a", "theirs", `name = "k8s", size = 2`)
	ws.Write(renamed).Try("plan").ExpectError("theirs already exists", "remove the client k8s")

	// Without SSH, as in a plan in CI, the state stands in for what only SSH can read.
	key := ws.Env["PVE_SSH_PRIVATE_KEY"]
	delete(ws.Env, "PVE_SSH_PRIVATE_KEY")
	ws.Plan().ExpectWarning("was not refreshed")
	ws.Write(config).ExpectEmptyPlan().ExpectWarning("was not refreshed").ExpectWarning(mend)
	ws.Try("destroy").ExpectError("ssh")
	ws.Env["PVE_SSH_PRIVATE_KEY"] = key
	sim.API.Do(http.MethodPut, cephPools+"/k8s", "min_size=2")
	ws.ExpectEmptyPlan().ExpectNoWarnings()

	runCeph(t, sim, "auth", "rm", "client.k8s")
	runCeph(t, sim, "auth", "add", "client.k8s", "mon", "allow r")
	ws.Plan().ExpectWarning("has another key")
}

func TestAnExistingCephPoolChangesOnlyAsAskedAndIsNeverDeleted(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH())
	sim.API.Do(http.MethodPost, cephPools, "name=shared", "size=4", "min_size=3")
	sim.API.Do(http.MethodPost, cephPools, "name=files", "application=cephfs")
	onStorage := cephClient("storage", "vms", `name = "ceph-vm", delete_on_destroy = true`)
	ws.Write(onStorage + cephClient("a", "k8s", `name = "shared", autoscale = false, delete_on_destroy = true`))
	if writes := sim.WritesDuring(func() { ws.Apply().ExpectWarning("storage ceph-vm", "delete the VMs' disks") }); len(writes) > 0 {
		t.Fatalf("the apply wrote %v", writes)
	}
	ws.Write(onStorage+cephClient("a", "k8s", `name = "shared", size = 2`)+cephClient("x", "x", `name = "files"`)+cephClient("y", "y", `name = "p", min_size = 4`)).Try("plan").
		ExpectError("min_size would be 3").ExpectError("not for RBD", "cephfs").ExpectError("pve_ceph_client.y", "could never take a write")
	ws.Write(onStorage+cephClient("a", "k8s", `name = "shared", size = 3, delete_on_destroy = true`)).Apply().ExpectWarning("will be changed", "size from 4 to 3")
	destroy := ws.Destroy().ExpectWarning("shared is kept").ExpectWarning("ceph-vm is kept")
	expect.Lacks(t, "the destroy's advice", destroy.String(), "pool destroy")
	expect.Equal(t, "the pool", cephPool(sim, "shared"), "3/3/warn")
}

func TestAnImportTakesOnlyACephClientOfOnePool(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH())
	sim.API.Do(http.MethodPost, cephPools, "name=k8s")
	runCeph(t, sim, "auth", "add", "client.k8s", "mon", "profile rbd", "osd", "profile rbd pool=k8s", "mgr", "profile rbd pool=k8s")
	runCeph(t, sim, "auth", "add", "client.wide", "mon", "profile rbd", "osd", "profile rbd pool=k8s, profile rbd pool=vms")
	config := cephClient("a", "k8s", `name = "k8s"`)
	ws.Write(config + importBlock(cephAddress, "client.admin") + cephClient("b", "wide", `name = "k8s"`) + importBlock("pve_ceph_client.b", "wide")).Try("plan").
		ExpectError("administrator").ExpectError("not one for a single RBD pool")
	ws.Write(config).Import(cephAddress, "k8s")
	ws.ExpectEmptyPlan()
}

func TestACephClientWithValuesKnownOnlyAtApplySettlesThroughRenames(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH())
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
	if hasCephClient(sim, "old") || !hasCephClient(sim, "new") || !strings.Contains(ws.Resource(cephAddress).Get("helm_values").String(), "name: two") {
		t.Error("the client or its StorageClass was not renamed")
	}
}
