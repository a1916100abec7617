package token_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

// addon calls Proxmox as the add-ons do: from nothing but their file, and with JSON bodies.
type addon struct {
	t          *testing.T
	client     *http.Client
	url, token string
}

type configFile struct {
	Clusters []struct {
		URL, Region string
		Insecure    bool
		ID          string `yaml:"token_id"`
		Secret      string `yaml:"token_secret"`
	}
}

// addonOf takes a token's Secret from the state.
func addonOf(t *testing.T, ws *testenv.Workspace, address string) addon {
	t.Helper()
	var secret struct{ Data map[string]string }
	if err := yaml.Unmarshal([]byte(ws.Resource(address).Get("secret_manifest").String()), &secret); err != nil {
		t.Fatal(err)
	}
	config, _ := base64.StdEncoding.DecodeString(secret.Data["config.yaml"])
	ca, _ := base64.StdEncoding.DecodeString(secret.Data["ca.crt"])
	return newAddon(t, string(config), string(ca))
}

func newAddon(t *testing.T, config, ca string) addon {
	t.Helper()
	var file configFile
	if err := yaml.Unmarshal([]byte(config), &file); err != nil || len(file.Clusters) != 1 || file.Clusters[0].Region != "pve-dc1" {
		t.Fatalf("%v in\n%s", err, config)
	}
	c, roots := file.Clusters[0], x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: c.Insecure, RootCAs: roots}, IdleConnTimeout: testenv.IdleConnTimeout}
	t.Cleanup(transport.CloseIdleConnections)
	return addon{t, &http.Client{Transport: transport}, c.URL, c.ID + "=" + c.Secret}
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
		sim, ws := start(t, release)
		before := inventory(sim)
		ws.Write(token("ccm", scoped)+token("csi", scopedWithDisks)).Apply().ExpectWarning("reaches other disks on local-lvm", "VM 300")
		ws.ExpectEmptyPlan().ExpectNoWarnings()
		wantListed(t, sim, "acl "+ccmUser, " k8s-ccm-prod /pool/prod", "!k8s-1 k8s-ccm-prod /pool/prod")
		wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/pool/prod", "/storage/local-lvm")
		wantListed(t, sim, "role "+csiRole+" ", "Datastore.Allocate,Datastore.AllocateSpace,Datastore.Audit,VM.Audit,VM.Config.Disk")

		manager := addonOf(t, ws, ccm)
		driver := addonOf(t, ws, csi)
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

		ws.Destroy()
		wantListed(t, sim, "", before...)
	})
}

func TestUpgradeUpdatesTheRolesAndKeepsTheSecrets(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithRelease(8))
	sim.API.Configure(200, "agent=1")
	sim.API.Power(200, "start")
	ws.Using(testenv.Terraform).Write(token("ccm") + token("csi", scopedWithDisks, "replication = true")).Apply()
	wantListed(t, sim, "role "+ccmRole+" ", "Sys.Audit,VM.Audit")
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/nodes", "/pool/prod", "/storage", "/storage/local-lvm", "/vms")
	config := ws.Resource(ccm).Get("config_yaml").String()
	manager, driver := addonOf(t, ws, ccm), addonOf(t, ws, csi)
	const addresses = "GET " + ownVM + "/agent/network-get-interfaces"

	sim.UpgradeTo9()
	manager.call(http.StatusForbidden, addresses)
	plan := ws.Plan().ExpectActions(map[string]string{ccm: "update", csi: "update"})
	if plan.Change(ccm).After.Get("config_yaml").String() != config {
		t.Fatal("the plan does not keep the configuration")
	}
	ws.Apply(testenv.PlanFile)
	ws.ExpectEmptyPlan()
	manager.calls(http.StatusOK, addresses, "GET /cluster/status")
	driver.calls(http.StatusOK, "GET /cluster/nextid", "GET /nodes/pve1/status",
		`POST /nodes/pve1/qemu {"vmid":10000,"name":"pvc-1","memory":512,"cores":1}`, "DELETE /nodes/pve1/qemu/10000")
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/nodes", "/pool/prod", "/storage/local-lvm", "/vms")
	if privileges := ws.Resource(csi).Get("privileges").String(); !strings.Contains(privileges, "VM.Replicate") {
		t.Fatal(privileges)
	}
}

func TestScopeAndSeparationChangeInPlace(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("csi", "privilege_separation = false")).Apply()
	wantListed(t, sim, "acl "+csiUser, " k8s-csi-prod /")
	driver := addonOf(t, ws, csi)
	driver.replayCSI()

	ws.Write(token("csi", scopedWithDisks, `expires_at = "2099-01-01T00:00:00Z"`, `extra_privileges = ["VM.PowerMgmt"]`)).Apply()
	ws.ExpectEmptyPlan()
	driver.replayCSI()
	driver.call(http.StatusOK, "POST "+ownVM+"/status/start")
	driver.call(http.StatusForbidden, "GET "+otherVM+"/config")
	var found struct{ Expire, Privsep int }
	if sim.API.Get(&found, tokenPath(driver.token)); found.Expire != 4070908800 || found.Privsep != 1 {
		t.Fatalf("%+v", found)
	}
}

func TestPoolOfTheSameApplyWorksAndNodesOutsideItAreNamed(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.Workspace(t).Write(`
		resource "pve_pool" "a" { name = "prod" }
		resource "pve_k8s_node_vm" "a" {
			cluster  = "prod"
			name     = "prod-w-9"
			template = "ubuntu-shared"
			started  = false
		}
		resource "terraform_data" "late" { input = [pve_pool.a.name, pve_k8s_node_vm.a.vm_id] }`+"\n"+
		token("ccm", "pool = terraform_data.late.output[0]", "rotation = terraform_data.late.id")).
		Apply().ExpectWarning("hidden from", "prod-w-9")
	wantListed(t, sim, "acl "+ccmUser+" "+ccmRole+" ", "/pool/prod")
}

func TestStorageNeedNotExistAtPlan(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(token("csi", `storages = { late = {} }`)).Plan()
	sim.API.Do(http.MethodPost, "/storage", "storage=late", "type=lvmthin", "vgname=pve", "thinpool=late", "content=images")
	ws.Apply(testenv.PlanFile)
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/storage/late", "/vms")
}

func TestPlanNamesTheNodesThatAPoolWouldHide(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	const node = `resource "pve_k8s_node_vm" "a" {
		cluster  = "prod"
		name     = "prod-w-9"
		template = "ubuntu-shared"
		started  = false
	}
	`
	ws.Write(node + token("ccm", "insecure = true")).Apply()
	vmID := ws.Resource("pve_k8s_node_vm.a").Get("vm_id").String()
	ws.Write(node+token("ccm", "insecure = true", scoped)).Try("plan").ExpectSuccess().
		ExpectWarning("may hide nodes", "does not hold prod-w-9 (VM "+vmID+")")

	sim.API.Do(http.MethodPut, "/pools", "poolid=prod", "vms="+vmID)
	if result := ws.Try("plan").ExpectSuccess().String(); strings.Contains(result, "may hide nodes") {
		t.Fatal(result)
	}
}
