package resource

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// stoppedNode is a node of the cluster prod.
func stoppedNode(name string, lines ...string) string {
	return block("pve_k8s_node_vm", name, append(lines, `cluster = "prod"`, fmt.Sprintf("name = %q", name), `template = "ubuntu-shared"`, "started = false")...)
}

func TestNodesStayInATokensReachAsTheyAreAddedAndMoved(t *testing.T) {
	sim, ws := startWithPool(t)
	sim.API.Do(http.MethodPost, "/pools", "poolid=next")
	tokens := token("ccm", scoped) + token("csi", scopedWithDisks)
	ws.Write(tokens).Apply()
	nodes := stoppedNode("control-plane", `role = "control-plane"`, "vm_id = 401", `hosts = ["pve1"]`, scoped) +
		stoppedNode("worker", `role = "worker"`, "vm_id = 402", `hosts = ["pve1"]`, scoped)
	ws.Write(tokens + nodes).Apply()
	expect.Same(t, "the driver's paths", grantedPaths(sim, csiUser), "/storage/local-lvm", "/vms/402")
	ws.ExpectEmptyPlan()

	moved := strings.ReplaceAll(tokens, scoped, `pool = "next"`+"\n"+`rotation = "2"`)
	previous := issued(ws, ccm)
	ws.Write(moved + nodes).Apply()
	wantWorking(t, sim, true, previous)
	sim.API.As(issued(ws, ccm)).Get(nil, "/nodes/pve1/qemu/401/config")
	sim.API.As(issued(ws, ccm)).Get(nil, "/nodes/pve1/qemu/402/config")
	sim.API.As(issued(ws, csi)).Get(nil, "/nodes/pve1/qemu/402/config")
	nodes = strings.ReplaceAll(nodes, scoped, `pool = "next"`)
	ws.Write(moved + nodes).Apply()
	ws.ExpectEmptyPlan()
	ws.Write(strings.ReplaceAll(moved, `"2"`, `"3"`) + nodes).Apply()
	expect.Same(t, "the manager's paths", grantedPaths(sim, ccmUser), "/pool/next")
}

func TestNodesThatAPoolHidesFromATokenAreNamed(t *testing.T) {
	sim, ws := start(t)
	config := `
		resource "pve_pool" "a" { name = "prod" }
		resource "terraform_data" "late" { input = [pve_pool.a.name, pve_k8s_node_vm.prod-w-9.vm_id] }` + "\n" +
		stoppedNode("prod-w-9", "vm_id = 409") + token("ccm", "pool = terraform_data.late.output[0]", "rotation = terraform_data.late.id")
	wide := func(lines ...string) string {
		return block("pve_ccm_token", "wide", append(lines, `cluster = "wide"`, `node_cluster = "prod"`, "insecure = true")...)
	}
	ws.Write(config+wide()).Apply().ExpectWarning("hidden from", "prod-w-9")
	expect.Same(t, "the manager's paths", grantedPaths(sim, ccmUser), "/pool/prod")

	plan := ws.Write(config + wide(scoped, "privilege_separation = false", `expires_at = "2099-01-01T00:00:00Z"`, `extra_privileges = ["VM.PowerMgmt"]`)).Plan()
	plan.ExpectActions(map[string]string{"pve_ccm_token.wide": "update"}).ExpectWarning("may hide nodes", "does not hold prod-w-9 (VM 409)")
	planned := plan.Change("pve_ccm_token.wide").After.Get("token_secret").String()
	expect.Equal(t, "whether the secret is kept", planned == ws.Resource("pve_ccm_token.wide").Get("token_secret").String(), true)
	sim.API.Do(http.MethodPut, "/pools", "poolid=prod", "vms=409")
	expect.Lacks(t, "the plan", ws.Plan().String(), "may hide nodes")
}

func TestATokensStorageNeedNotExistAtPlan(t *testing.T) {
	sim, ws := startWithPool(t)
	ws.Write(token("csi", `storages = { late = {} }`)).Plan().ExpectWarning("No storage late", "ceph-vm, local-lvm")
	sim.API.Do(http.MethodPost, "/storage", "storage=late", "type=lvmthin", "vgname=pve", "thinpool=late", "content=images")
	ws.Apply(testenv.PlanFile)
	expect.Same(t, "the driver's paths", grantedPaths(sim, csiUser), "/storage/late", "/vms")
}

func TestAPinGivesTheAddonItsCA(t *testing.T) {
	sim, ws := startWithPool(t)
	delete(ws.Env, "PVE_CA_CERTIFICATE")
	ws.Env["PVE_TLS_FINGERPRINT"] = sim.Fingerprint()
	ws.Write(token("ccm", `url = "pve.example.com"`, "insecure = true")).Apply()
	ws.Write(token("ccm", `url = "pve.example.com"`)).Try("plan").ExpectError("may refuse", "names pve.example.com", "localhost")
	ws.Write(token("ccm", fmt.Sprintf("url = %q", strings.Replace(sim.URL(), "127.0.0.1", "localhost", 1)))).Apply().ExpectNoWarnings()
	state := ws.Resource(ccm)
	expect.Equal(t, "the CA", state.Get("ca_certificate").String(), sim.CACertificate())
	expect.Equal(t, "insecure", state.Get("insecure").Bool(), false)

	var secret struct{ Data map[string][]byte }
	expect.NoError(t, yaml.Unmarshal([]byte(state.Get("secret_manifest").String()), &secret))
	testenv.NewAddonAPI(t, secret.Data).Get(nil, "/version")

	delete(ws.Env, "PVE_TLS_FINGERPRINT")
	ws.Env["PVE_INSECURE"] = "true"
	expect.Equal(t, "insecure, as the provider is", ws.Write(token("ccm")).Plan().Change(ccm).After.Get("insecure").Bool(), true)
}

func TestAddonConfigJoinsTokens(t *testing.T) {
	_, ws := startWithPool(t)
	ws.Write(token("ccm", `url = "pve.example.com:8006"`, "insecure = false") + `
		output "joined" {
			sensitive = true
			value = yamldecode(provider::pve::addon_config([pve_ccm_token.a.cluster_config, merge(pve_ccm_token.a.cluster_config, { region = "dc2" })]))
		}`).Apply()
	clusters, entry := ws.Output("joined").Get("clusters"), ws.Resource(ccm).Get("cluster_config")
	if clusters.Get("0").String() != entry.String() || clusters.Get("1.region").String() != "dc2" ||
		entry.Get("url").String() != "https://pve.example.com:8006/api2/json" || entry.Get("insecure").Bool() {
		t.Fatal(clusters)
	}
}

const onSDN = `sdn = pve_sdn_network.prod`

func TestOnAnSDNATokensURLKeepsOffTheExitHost(t *testing.T) {
	_, ws := startWithPool(t)
	ws.Write(prodNetwork() + token("ccm", onSDN)).Apply()
	first := issued(ws, ccm)
	expect.Contains(t, "the configuration", ws.Resource(ccm).Get("config_yaml").String(), "https://192.0.2.12:8006/api2/json")

	ws.Write(prodNetwork(`primary_exit_host = "pve2"`) + token("ccm", onSDN)).Apply()
	expect.Equal(t, "the url", ws.Resource(ccm).Get("url").String(), "https://192.0.2.11:8006/api2/json")
	expect.Equal(t, "the token is kept", issued(ws, ccm) == first, true)
}

func TestALoneExitHostIsToldOfItsSysctl(t *testing.T) {
	_, ws := startWithPool(t, testenv.WithHosts(1, 32))
	ws.Write(prodNetwork()+token("ccm", onSDN)).Plan().ExpectWarning("Run on pve1", "net.ipv4.tcp_l3mdev_accept = 1")
}
