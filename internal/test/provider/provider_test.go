package provider

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

const onePool = `
resource "pve_pool" "a" { name = "prod" }
`

func wantPool(t *testing.T, sim *testenv.Sim) {
	t.Helper()
	var pools []struct{ PoolID string }
	if sim.API.Get(&pools, "/pools"); len(pools) != 1 || pools[0].PoolID != "prod" {
		t.Fatalf("Proxmox has the pools %v", pools)
	}
}

func TestValidateNeedsNoProxmoxAndNoFiles(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := sim.Workspace(t).Write(`provider "pve" {
		ca_certificate = "absent.pem"
		ssh            = { private_key = "absent.key" }
	}` + onePool)
	if requests := sim.RequestsDuring(func() { ws.Run("validate") }); len(requests) > 0 {
		t.Fatalf("validate sent %v", requests)
	}
	ws.Try("plan").ExpectError("ca_certificate", "absent.pem")
}

func TestMalformedArgumentsFailAtPlanWithoutShowingSecrets(t *testing.T) {
	t.Parallel()
	result := testenv.NewWorkspace(t).Using(testenv.Terraform).Write(`provider "pve" {
		endpoint           = "https://127.0.0.1:8006/api"
		fallback_endpoints = ["http://127.0.0.1:8006"]
		api_token          = "terraform=hunter2"
		region             = "eu/west"
	}` + onePool).Try("plan")
	result.ExpectError("Invalid endpoint", "/api2/json").ExpectError("fallback_endpoints[0]", "https://").
		ExpectError("api_token", "user@realm!name=secret").ExpectError("Invalid region", "label")
	if strings.Contains(result.Stdout+result.Stderr, "hunter2") {
		t.Fatal(result.Stdout)
	}
}

func TestMissingSettingsFailThePlanOfAResourceThatNeedsThem(t *testing.T) {
	t.Parallel()
	testenv.NewWorkspace(t).Write(onePool).Try("plan").ExpectError("no Proxmox endpoint", "PVE_ENDPOINT")
}

func TestSettingsMayComeFromTheSameApply(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim, ambient := testenv.Start(t), testenv.Start(t)
		ws := ambient.Workspace(t).Using(cli).Writef(`
			resource "terraform_data" "access" { input = { endpoint = %q, token = %q, ca = %q } }
			provider "pve" {
				endpoint       = terraform_data.access.output.endpoint
				api_token      = terraform_data.access.output.token
				ca_certificate = terraform_data.access.output.ca
			}`+onePool, sim.URL(), sim.AdminToken(), sim.CACertificate())
		ws.Apply()
		wantPool(t, sim)
		ws.Plan("-replace=terraform_data.access").ExpectActions(map[string]string{"terraform_data.access": "replace"})
		if requests := ambient.Requests(); len(requests) > 0 {
			t.Fatalf("the cluster in the environment got %v", requests)
		}
	})
}

func TestTheVariablesOfOtherProvidersWork(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := testenv.NewWorkspace(t).Write(onePool)
	id, secret, _ := strings.Cut(sim.AdminToken(), "=")
	ws.Env["PM_API_URL"], ws.Env["PM_TLS_INSECURE"] = sim.URL()+"/api2/json", "true"
	ws.Env["PM_API_TOKEN_ID"], ws.Env["PM_API_TOKEN_SECRET"] = id, secret
	ws.Apply()
	wantPool(t, sim)

	ws.Env["PM_API_URL"], ws.Env["PM_API_TOKEN_SECRET"], ws.Env["PM_TLS_INSECURE"] = "not a URL", "wrong", "false"
	ws.Env["PROXMOX_VE_ENDPOINT"], ws.Env["PROXMOX_VE_API_TOKEN"], ws.Env["PROXMOX_VE_INSECURE"] = sim.URL()+"/", sim.AdminToken(), "1"
	ws.Using(testenv.Terraform).ExpectEmptyPlan()
}

func TestNoCredentialReachesATraceLog(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		const password = "hunter2-correct-horse"
		sim := testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) {
			w.Users = append(w.Users, pvesim.User{ID: "ops@pve", Password: password})
			w.ACL = append(w.ACL, pvesim.ACLEntry{Path: "/", Subject: "ops@pve", Role: "Administrator"})
		}))
		ws := sim.Workspace(t).Using(cli)
		ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", filepath.Join(ws.Dir, "trace.log")
		ws.Writef(`provider "pve" {
			username = "ops@pve"
			password = %q
		}`+onePool, password).Apply()
		wantPool(t, sim)
		ws.Write(onePool).Destroy()

		log := ws.ReadFile("trace.log")
		if !strings.Contains(log, "path=/access/ticket") || !strings.Contains(log, "method=DELETE") {
			t.Fatal("the log lacks the login or the delete")
		}
		_, tokenSecret, _ := strings.Cut(sim.AdminToken(), "=")
		for _, secret := range []string{password, tokenSecret, "PVE:ops@pve"} {
			if strings.Contains(log, secret) {
				t.Errorf("the log holds %q", secret)
			}
		}
	})
}

func TestAFallbackStandsInForAnEndpointThatIsDown(t *testing.T) {
	t.Parallel()
	sim, down := testenv.Start(t), "https://"+reserved.Address(t)
	sim.Workspace(t).Writef(`provider "pve" {
		endpoint           = %q
		fallback_endpoints = [%q]
	}`+onePool, down, sim.URL()).Apply().ExpectWarning(down, "goes on through "+sim.URL())
	wantPool(t, sim)
}

func TestTheFingerprintInTheErrorIsTheWayOut(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := sim.Workspace(t).Write(onePool)
	delete(ws.Env, "PVE_CA_CERTIFICATE")
	result := ws.Try("apply").ExpectError("is not trusted", "tls_fingerprint")
	fingerprint := regexp.MustCompile(`[0-9A-F:]{95}`).FindString(result.Errors[0].Detail)
	ws.Writef(`provider "pve" { tls_fingerprint = %q }`+onePool, fingerprint).Apply()
	wantPool(t, sim)
}

func TestARefusedTokenNamesItsVariable(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithTimeScale(0.01))
	ws := sim.Workspace(t).Write(onePool)
	ws.Env["PVE_API_TOKEN"] = "root@pam!gone=0b1c"
	ws.Try("apply").ExpectError("refused the API token root@pam!gone", "PVE_API_TOKEN")
}

func TestRequestsGoThroughTheProxyInTheEnvironment(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", strings.TrimPrefix(sim.URL(), "https://"))
		if err != nil {
			t.Error(err)
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	defer proxy.Close()

	// Go never sends 127.0.0.1 or localhost itself through a proxy.
	ws := sim.Workspace(t).Writef(`provider "pve" {
		endpoint = %q
		insecure = true
	}`+onePool, strings.Replace(sim.URL(), "127.0.0.1", "pve1.localhost", 1))
	ws.Env["HTTPS_PROXY"] = proxy.URL
	ws.Apply()
	if wantPool(t, sim); tunnels.Load() == 0 {
		t.Fatal("the proxy was not used")
	}
}
