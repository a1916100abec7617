package token_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// addon calls Proxmox as the add-ons do, with JSON bodies.
type addon struct {
	t          *testing.T
	client     *http.Client
	url, token string
}

func (s *state) addon() addon {
	return addon{s.t, &http.Client{Transport: s.sim.Transport()}, s.sim.URL() + "/api2/json", s.issued()}
}

// call takes "METHOD PATH [JSON]", and follows a task to its end.
func (a addon) call(status int, request string) string {
	a.t.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	req, _ := http.NewRequest(parts[0], a.url+parts[1], strings.NewReader(parts[2]))
	req.Header.Set("Authorization", "PVEAPIToken="+a.token)
	if parts[2] != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		a.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != status {
		a.t.Fatalf("%s: %s %s; want %d", request, resp.Status, body, status)
	}
	var task struct{ Data string }
	if json.Unmarshal(body, &task) == nil && strings.HasPrefix(task.Data, "UPID:") {
		await.For(a.t, request+" to end well", func() bool {
			return strings.Contains(a.call(http.StatusOK, "GET /nodes/pve1/tasks/"+url.PathEscape(task.Data)+"/status"), `"exitstatus":"OK"`)
		})
	}
	return string(body)
}

func (a addon) calls(status int, requests ...string) {
	a.t.Helper()
	for _, request := range requests {
		a.call(status, request)
	}
}

const (
	ownVM, otherVM = "/nodes/pve1/qemu/200", "/nodes/pve1/qemu/300"
	content        = "/nodes/pve1/storage/local-lvm/content"
	newVolume      = ` {"vmid":9999,"filename":"vm-9999-pvc-1","size":"1G"}`
	attach         = `/config {"scsi1":"local-lvm:vm-9999-pvc-1,backup=0,wwn=0x5056432d49443031"}`
)

func (a addon) replayCSI() {
	a.t.Helper()
	a.calls(http.StatusOK, "GET /nodes", "GET /cluster/resources?type=storage", "GET /storage/local-lvm",
		"GET /nodes/pve1/storage/local-lvm/status", "POST "+content+newVolume)
	if listed := a.call(http.StatusOK, "GET "+content); !strings.Contains(listed, "vm-9999-pvc-1") {
		a.t.Fatalf("the driver does not see its volume in %s", listed)
	}
	a.calls(http.StatusOK, "GET "+ownVM+"/status/current", "GET "+ownVM+"/config", "POST "+ownVM+attach,
		"PUT "+ownVM+`/resize {"disk":"scsi1","size":"2G"}`, "PUT "+ownVM+`/unlink {"idlist":"scsi1"}`,
		"DELETE "+content+"/local-lvm:vm-9999-pvc-1")
}

func TestScopedTokensDoTheirAddonsWorkAndNoMore(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, forCCM := start(t, release)
		before, forCSI := inventory(sim), newState(t, sim)
		forCCM.apply(scopedCCM)
		forCSI.apply(scopedCSI)
		forCCM.expectNoDrift().ExpectNoWarnings()
		forCSI.expectNoDrift().ExpectNoWarnings()
		wantListed(t, sim, "acl "+ccmUser, " k8s-ccm-prod /pool/prod", "!k8s-1 k8s-ccm-prod /pool/prod")
		wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/pool/prod", "/storage/local-lvm")
		wantListed(t, sim, "role "+csiRole+" ", "Datastore.Allocate,Datastore.AllocateSpace,Datastore.Audit,VM.Audit,VM.Config.Disk")

		manager, driver := forCCM.addon(), forCSI.addon()
		manager.calls(http.StatusOK, "GET /version", "GET "+ownVM+"/status/current", "GET "+ownVM+"/config")
		driver.replayCSI()
		for _, a := range []addon{manager, driver} {
			if vms := a.call(http.StatusOK, "GET /cluster/resources?type=vm"); !strings.Contains(vms, "qemu/200") || strings.Contains(vms, "qemu/300") {
				t.Fatalf("the token sees %s", vms)
			}
			a.calls(http.StatusForbidden, "GET "+otherVM+"/config", "POST "+otherVM+attach, "POST "+ownVM+"/status/start", "DELETE "+ownVM,
				"POST "+ownVM+`/config {"memory":1024}`, "POST /nodes/pve1/storage/ceph-vm/content"+newVolume, "GET /cluster/status")
		}
		manager.calls(http.StatusForbidden, "POST "+ownVM+attach, "POST "+content+newVolume)

		forCCM.destroy()
		forCSI.destroy()
		wantListed(t, sim, "", before...)
	})
}

func TestAnUpgradeUpdatesTheRolesAndKeepsTheSecrets(t *testing.T) {
	t.Parallel()
	sim, forCCM := start(t, testenv.WithRelease(8))
	sim.API.Configure(200, "agent=1")
	sim.API.Power(200, "start")
	forCSI := newState(t, sim)
	forCCM.apply(ccm)
	forCSI.apply(with(scopedCSI, func(s *token.Spec) { s.Replication = true }))
	wantListed(t, sim, "role "+ccmRole+" ", "Sys.Audit,VM.Audit")
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/nodes", "/pool/prod", "/storage", "/storage/local-lvm", "/vms")
	manager, driver := forCCM.addon(), forCSI.addon()
	const addresses = "GET " + ownVM + "/agent/network-get-interfaces"

	sim.UpgradeTo9()
	manager.call(http.StatusForbidden, addresses)
	for _, s := range []*state{forCCM, forCSI} {
		before := s.issued()
		s.apply(s.spec)
		expect.Equal(t, "whether the refresh found drift", len(s.report.Drift) > 0, true)
		expect.Equal(t, "whether the token is kept", s.issued() == before, true)
		s.expectNoDrift()
	}
	manager.calls(http.StatusOK, addresses, "GET /cluster/status")
	driver.calls(http.StatusOK, "GET /cluster/nextid", "GET /nodes/pve1/status",
		`POST /nodes/pve1/qemu {"vmid":10000,"name":"pvc-1","memory":512,"cores":1}`, "DELETE /nodes/pve1/qemu/10000")
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/nodes", "/pool/prod", "/storage/local-lvm", "/vms")
	expect.Contains(t, "the driver's privileges", strings.Join(forCSI.report.Privileges, ","), "VM.Replicate")
}

func TestScopeAndSeparationChangeInPlace(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.apply(with(csi, func(s *token.Spec) { s.Separated = false }))
	wantListed(t, sim, "acl "+csiUser, " k8s-csi-prod /")
	driver := s.addon()
	driver.replayCSI()

	s.apply(with(scopedCSI, func(s *token.Spec) { s.Expire, s.Extra = farFuture, []string{"VM.PowerMgmt"} }))
	s.expectNoDrift()
	driver.replayCSI()
	driver.call(http.StatusOK, "POST "+ownVM+"/status/start")
	driver.call(http.StatusForbidden, "GET "+otherVM+"/config")
	var found struct{ Expire, Privsep int64 }
	if sim.API.Get(&found, tokenPath(driver.token)); found.Expire != farFuture || found.Privsep != 1 {
		t.Fatalf("%+v", found)
	}
}
