package resource

import (
	"maps"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

const prodPool = `resource "pve_pool" "a" { name = "prod" }` + "\n"

// wantPools compares every pool's comment by its name.
func wantPools(t *testing.T, sim *testenv.Sim, want map[string]string) {
	t.Helper()
	var pools []struct{ PoolID, Comment string }
	sim.API.Get(&pools, "/pools")
	got := map[string]string{}
	for _, pool := range pools {
		got[pool.PoolID] = pool.Comment
	}
	if !maps.Equal(got, want) {
		t.Fatalf("Proxmox has the pools %q; want %q", got, want)
	}
}

func TestNestedPoolsWithRespelledCommentsSettle(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := reattach.Provider(t, sim.Workspace(t)).Write(`
			resource "pve_pool" "top" {
				name    = "k8s"
				comment = " Zürich: a&b=c %41\nsecond line "
			}
			resource "pve_pool" "nested" {
				for_each = { empty = "", zero = "0" }
				name     = "${pve_pool.top.name}/${each.key}"
				comment  = each.value
			}`)
		ws.Apply()
		ws.ExpectEmptyPlan()
		ws.Destroy()
		wantPools(t, sim, nil)
	})
}

func TestPoolsChangedByHandAreRestoredAndOneWithMembersIsNotDestroyed(t *testing.T) {
	sim, ws := start(t)
	ws.Write(prodPool + `resource "pve_pool" "b" { name = "test" }`).Apply()
	sim.API.Do(http.MethodPut, "/pools", "poolid=prod", "comment=by hand")
	sim.API.Do(http.MethodDelete, "/pools", "poolid=test")
	ws.Apply()
	wantPools(t, sim, map[string]string{"prod": "", "test": ""})

	sim.API.Do(http.MethodPut, "/pools", "poolid=prod", "vms=9000", "storage=local")
	ws.Try("destroy").ExpectError("prod is not empty", "VM 9000 (ubuntu-cloudinit), storage local", "pveum pool modify prod --vms 9000 --delete 1")
	sim.API.Do(http.MethodPut, "/pools", "poolid=prod", "vms=9000", "storage=local", "delete=1")
	ws.Destroy()
	wantPools(t, sim, nil)
}

func TestAnExistingPoolIsTakenOverOnlyByThePrintedImport(t *testing.T) {
	sim, ws := start(t)
	sim.API.Do(http.MethodPost, "/pools", "poolid=prod", "comment=theirs")
	result := ws.Write(prodPool).Try("apply").ExpectError("prod already exists")
	wantPools(t, sim, map[string]string{"prod": "theirs"})

	ws.Write(prodPool + printedImport(result.Errors[0])).Apply()
	wantPools(t, sim, map[string]string{"prod": ""})
}

func TestAPoolSurvivesLostRepliesAndABusyLock(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/pools", Times: 1, DropReply: true})
	ws := reattach.Provider(t, sim.Workspace(t)).Write(prodPool)
	if writes := sim.WritesDuring(func() { ws.Apply() }); len(writes) > 1 {
		t.Fatalf("the create was repeated: %v", writes)
	}
	wantPools(t, sim, map[string]string{"prod": ""})

	sim.Inject(pvesim.Fault{Method: http.MethodDelete, Path: "^/pools", Times: 1, DropReply: true})
	sim.Inject(pvesim.Fault{
		Method: http.MethodPost, Path: "^/pools", Times: 1,
		Status: http.StatusInternalServerError, Message: "create pool failed: cfs-lock 'file-user_cfg' error: got lock request timeout",
	})
	ws.Write(`resource "pve_pool" "a" { name = "renamed" }`).Apply()
	wantPools(t, sim, map[string]string{"renamed": ""})
}

func TestAPoolMadeDuringOurCreateIsNotOurs(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/pools", Times: 1, Status: 596, Message: "Broken pipe", Before: func() {
		if err := sim.API.TryTask(http.MethodPost, "/pools", "poolid=prod", "comment=theirs"); err != nil {
			t.Error(err)
		}
	}})
	reattach.Provider(t, sim.Workspace(t)).Write(prodPool).Try("apply").ExpectError("prod already exists")
	wantPools(t, sim, map[string]string{"prod": "theirs"})
}

func TestAPoolThatCannotBeMadeSaysWhatToChange(t *testing.T) {
	sim, ws := start(t, withAuditor)
	ws.Write(`
		resource "pve_pool" "a" { name = "k8s/prod" }
		resource "pve_pool" "b" { name = "1st" }`).
		Try("apply").ExpectError("The pool k8s does not exist").ExpectError("1st", "a letter first")

	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
	ws.Write(prodPool).Try("apply").ExpectError("Pool.Allocate on /pool/prod", "pveum acl modify")
}
