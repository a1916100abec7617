package trouble

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

// backupLocker takes and drops the lock that vzdump holds, which only root@pam's own login may do.
type backupLocker struct {
	t      *testing.T
	sim    *testenv.Sim
	client *http.Client
	login  struct{ Ticket, CSRFPreventionToken string }
}

func backupLogIn(t *testing.T, sim *testenv.Sim) *backupLocker {
	b := &backupLocker{t: t, sim: sim, client: &http.Client{Transport: sim.Transport()}}
	if err := json.Unmarshal(b.send(http.MethodPost, "/access/ticket", url.Values{"username": {"root@pam"}, "password": {sim.RootPassword()}}), &b.login); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *backupLocker) send(method, path string, form url.Values) json.RawMessage {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, strings.TrimSuffix(b.sim.URL(), "/")+"/api2/json"+path, strings.NewReader(form.Encode()))
	if err != nil {
		b.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Cookie", "PVEAuthCookie="+b.login.Ticket)
	request.Header.Set("CSRFPreventionToken", b.login.CSRFPreventionToken)
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct{ Data json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %s, %v", method, path, response.Status, err)
	}
	return reply.Data
}

func (b *backupLocker) lock(vms ...testenv.VM) (unlock func()) {
	for _, vm := range vms {
		b.send(http.MethodPut, vm.Path()+"/config", url.Values{"lock": {"backup"}})
	}
	return func() {
		for _, vm := range vms {
			b.send(http.MethodPut, vm.Path()+"/config", url.Values{"delete": {"lock"}, "skiplock": {"1"}})
		}
	}
}

const backupResources = `
	resource "pve_k8s_template" "t" {
		name    = "node"
		storage = "ceph-vm"
		IMAGE
	}
	resource "pve_k8s_node_vm" "n" {
		for_each = toset(["resized", "stopped", "started", "late", var.edited ? "cloned" : "deleted"])
		cluster  = each.key
		name     = each.key
		template = pve_k8s_template.t.ref
		cores    = (var.edited && each.key == "resized") || var.patience != null ? 4 : 2
		started  = each.key != (var.edited ? "stopped" : "started")
		timeouts = { update = var.patience }
	}
	resource "pve_k8s_snapshot" "s" {
		for_each = toset([var.edited ? "300" : "301"])
		name     = "before"
		vm_ids   = [each.key]
	}
	variable "edited" { default = false }
	variable "patience" { default = null }`

func TestALockHeldByABackupIsWaitedFor(t *testing.T) {
	t.Parallel()
	// The backup begins before the listing has the new template's name.
	sim := testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) { w.StatsInterval = time.Hour }))
	saved, unsaved := sim.API.Clone(9001, 300, "saved", "full=1"), sim.API.Clone(9001, 301, "unsaved", "full=1")
	ws := reattach.Provider(t, sim.Workspace(t)).Write(strings.ReplaceAll(backupResources, "IMAGE", downImage(t)))
	ws.Apply()
	template := sim.API.VM(ws.Resource("pve_k8s_template.t").Get("vm_ids.pve1").Int())
	locked := []testenv.VM{saved, unsaved, template}
	for _, name := range []string{"resized", "stopped", "started", "deleted"} {
		locked = append(locked, sim.API.VMNamed(name))
	}
	backup := backupLogIn(t, sim)
	unlock := backup.lock(locked...)
	backup.lock(sim.API.VMNamed("late")) // This backup never ends.

	ws.ExpectEmptyPlan()
	ws.Env["TF_VAR_edited"] = "true"
	ws.Plan()
	begun := len(sim.Requests())
	apply := ws.Start("apply", testenv.PlanFile)
	for _, vm := range locked {
		await.For(t, "the apply to keep coming back to "+vm.Name, func() bool {
			select {
			case <-apply.Done():
				t.Fatalf("the apply did not wait: %s", apply.Wait())
			default:
			}
			return backupCount(sim.Requests()[begun:], vm, func(pvesim.Request) bool { return true }) >= 8
		})
	}
	for _, vm := range slices.DeleteFunc(slices.Clone(locked), func(vm testenv.VM) bool { return vm.ID == template.ID }) {
		if n := backupCount(sim.Requests()[begun:], vm, func(r pvesim.Request) bool { return r.Method != http.MethodGet }); n > 1 {
			t.Errorf("%s got %d writes while it was locked", vm.Name, n)
		}
	}
	unlock()
	apply.Wait().ExpectSuccess()
	testenv.ExpectTimeout(func(limit time.Duration) *testenv.Result {
		return ws.Try("apply", "-var=patience="+limit.String(), `-target=pve_k8s_node_vm.n["late"]`)
	}, "timeouts.update", "backup")

	snapshots := func(vm testenv.VM) int {
		var rows []struct{ Name string }
		sim.API.Get(&rows, vm.Path()+"/snapshot")
		return len(rows) - 1 // One is "current".
	}
	status := func(name string) string {
		var now struct{ Status string }
		sim.API.Get(&now, sim.API.VMNamed(name).Path()+"/status/current")
		return now.Status
	}
	got := fmt.Sprint(sim.API.VMNamed("resized").Config["cores"], " cores, ", status("stopped"), " ", status("started"), " ", status("cloned"),
		", snapshots ", snapshots(saved), snapshots(unsaved), ", left ", slices.Contains(sim.API.VMNames(), "deleted"))
	if want := "4 cores, stopped running running, snapshots 1 0, left false"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func backupCount(requests []pvesim.Request, vm testenv.VM, counts func(pvesim.Request) bool) (n int) {
	for _, r := range requests {
		if strings.Contains(r.Path+"/", vm.Path()+"/") && counts(r) {
			n++
		}
	}
	return n
}
