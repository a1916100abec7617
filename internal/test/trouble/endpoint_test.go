package trouble_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

const (
	workerAddress = "pve_k8s_node_vm.w"
	opsPassword   = "the-same-everywhere"
)

func worker(lines ...string) string {
	return `resource "pve_k8s_node_vm" "w" {
		cluster  = "test"
		name     = "w"
		template = "ubuntu-shared"
		` + strings.Join(lines, "\n") + "\n}\n"
}

func wantVMs(t *testing.T, sim *testenv.Sim, names ...string) {
	t.Helper()
	if got := sim.API.VMNames(); !slices.Equal(got, names) {
		t.Fatalf("Proxmox holds the VMs %q, want %q", got, names)
	}
}

func withOps() testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.Users = append(w.Users, pvesim.User{ID: "ops@pve", Password: opsPassword})
		w.ACL = append(w.ACL, pvesim.ACLEntry{Path: "/", Subject: "ops@pve", Role: "Administrator"})
	})
}

func logInAsOps(ws *testenv.Workspace) {
	delete(ws.Env, "PVE_API_TOKEN")
	ws.Env["PVE_USERNAME"], ws.Env["PVE_PASSWORD"] = "ops@pve", opsPassword
}

// useEndpoints trusts any certificate, so that TLS tells no cluster from another.
func useEndpoints(ws *testenv.Workspace, endpoint string, fallbacks ...string) {
	delete(ws.Env, "PVE_CA_CERTIFICATE")
	ws.WriteFile("provider.tf", fmt.Sprintf(`provider "pve" {
		insecure           = true
		endpoint           = %q
		fallback_endpoints = ["%s"]
	}`, endpoint, strings.Join(fallbacks, `", "`)))
}

// dyingEndpoint leads to sim until it is asked about a clone, which is held midway until then.
func dyingEndpoint(t *testing.T, sim *testenv.Sim) string {
	target, err := url.Parse(sim.URL())
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = sim.Transport()

	died := make(chan struct{})
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/clone$", HoldTaskMidway: died})
	var dead atomic.Bool
	server := reserved.Server(t, nil)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, ":qmclone:") && !dead.Swap(true) {
			_ = server.Listener.Close()
			close(died)
		}
		if dead.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})
	server.StartTLS()
	return server.URL
}

func TestAnEndpointThatDiesMidTaskFailsOverWithinItsCluster(t *testing.T) {
	t.Parallel()
	for _, login := range []string{"token", "password"} {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			sim, other := testenv.Start(t, withOps()), testenv.Start(t, withOps(), testenv.WithTimeScale(0.01))
			ws, endpoint := reattach.Provider(t, sim.Workspace(t)).Write(worker()), dyingEndpoint(t, sim)
			if login == "password" {
				logInAsOps(ws)
			}
			useEndpoints(ws, endpoint, other.URL(), sim.URL())
			ws.Apply().ExpectWarning(endpoint+" is not usable", "goes on through "+sim.URL())
			wantVMs(t, sim, "w")
			if vm := sim.API.VMNamed("w"); vm.Status != "running" || ws.Resource(workerAddress).Get("vm_id").Int() != vm.ID {
				t.Errorf("the state lacks VM %d, or it is %s", vm.ID, vm.Status)
			}
			if len(other.Requests()) == 0 {
				t.Error("the other cluster was never tried")
			}
			for _, r := range other.Requests() {
				if r.Status != http.StatusUnauthorized {
					t.Errorf("the other cluster served %s %s", r.Method, r.Path)
				}
			}
		})
	}
}

func TestNoVMLeavesTheStateOnTheWordOfAnotherCluster(t *testing.T) {
	t.Parallel()
	sim, other := testenv.Start(t, withOps()), testenv.Start(t, withOps(), testenv.WithTimeScale(0.01))
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker() + diskTemplate)
	writeDisk(ws)
	ws.Apply()
	off := "https://" + reserved.Address(t)
	useEndpoints(ws, off, other.URL())
	ws.Try("plan").ExpectError(off, other.URL()+" may belong to another cluster", "fallback_endpoints")

	logInAsOps(ws)
	ws.Try("apply", "-refresh-only").ExpectError("not the Proxmox that the state belongs to", "fallback_endpoints")

	// Nor when a proxy keeps it from saying which Proxmox it is.
	other.Inject(pvesim.Fault{Path: "/certificates/info$", Status: http.StatusForbidden})
	ws.Try("apply", "-refresh-only").ExpectError("may not be the one that the state belongs to").
		ExpectWarning("Only a fallback endpoint says that VM", "w keeps its last known state", "set endpoint to "+other.URL())
	other.API.Do(http.MethodPost, "/nodes/pve1/qemu", "name=stranger", "vmid="+ws.Resource(workerAddress).Get("vm_id").String())
	ws.Try("destroy", "-target="+workerAddress).ExpectError("Only a fallback endpoint says that VM")
	ws.Resource(workerAddress)
	wantVMs(t, other, "stranger")
}

func TestAnExpiredTicketIsRenewedAndARefusedLoginIsNamed(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, withOps(), testenv.WithTimeScale(0.01))
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker())
	logInAsOps(ws)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/clone$", After: sim.ExpireTickets})
	requests := sim.RequestsDuring(func() { ws.Apply() })
	if !slices.ContainsFunc(requests, func(r pvesim.Request) bool { return r.Status == http.StatusUnauthorized }) {
		t.Error("no ticket expired")
	}
	wantVMs(t, sim, "w")

	sim.Inject(pvesim.Fault{Method: http.MethodDelete, Path: `/qemu/\d+$`, Times: 1, Before: func() {
		sim.ExpireTickets()
		sim.Inject(pvesim.Fault{Path: "^/access/ticket$", Status: http.StatusUnauthorized, Message: "authentication failure"})
	}})
	ws.Try("destroy").ExpectError("Proxmox refused the login of ops@pve", "that the user is enabled")
	ws.Resource(workerAddress)
}

func TestLostQuorumAndAProxysPagesEachGetTheirOwnMessage(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := reattach.Provider(t, sim.Workspace(t)).Write(worker(`hosts = ["pve1"]`))
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/clone$", Times: 1, Before: func() {
		for _, host := range []string{"pve2", "pve3"} {
			if err := sim.SetHostDown(host, true); err != nil {
				t.Error(err)
			}
		}
	}})
	ws.Try("apply").ExpectError("has lost quorum", "pvecm status")

	for status, want := range map[int]string{http.StatusOK: "is not the Proxmox API", http.StatusBadGateway: "cannot reach Proxmox"} {
		proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html><title>Gatekeeper</title></html>")
		}))
		t.Cleanup(proxy.Close)
		delete(ws.Env, "PVE_CA_CERTIFICATE")
		ws.Env["PVE_ENDPOINT"], ws.Env["PVE_INSECURE"] = proxy.URL, "true"
		ws.Try("plan").ExpectError(proxy.URL, want, `an HTML page titled "Gatekeeper"`)
	}
}
