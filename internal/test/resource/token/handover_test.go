package token_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAnOlderStateRevokesNothing(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	const now = `rotation_grace = "0s"`
	ws.Write(token("ccm", now)).Apply()
	first, older := issued(ws, ccm), ws.ReadFile("terraform.tfstate")
	ws.Write(token("ccm", now, `rotation = "2"`)).Apply()
	second := issued(ws, ccm)

	ws.WriteFile("terraform.tfstate", older)
	ws.Write(token("ccm", now, inUse(first))).Try("apply", "-refresh=false").ExpectError("is not the newest")
	ws.Apply().ExpectWarning("not revoked yet")
	wantWorking(t, sim, true, first, second, issued(ws, ccm))
	ws.Write(token("ccm", now, inUse(issued(ws, ccm)))).Apply()
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-3")
}

func TestAPinGivesTheAddonItsCA(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	delete(ws.Env, "PVE_CA_CERTIFICATE")
	ws.Env["PVE_TLS_FINGERPRINT"] = sim.Fingerprint()
	ws.Write(token("ccm", `url = "pve.example.com"`, "insecure = true")).Apply()
	ws.Write(token("ccm", `url = "pve.example.com"`)).Try("plan").ExpectError("may refuse", "names pve.example.com", "localhost")
	ws.Write(token("ccm", fmt.Sprintf("url = %q", strings.Replace(sim.URL(), "127.0.0.1", "localhost", 1)))).Apply().ExpectNoWarnings()
	expect.Equal(t, "the CA", ws.Resource(ccm).Get("ca_certificate").String(), sim.CACertificate())
	expect.Equal(t, "insecure", ws.Resource(ccm).Get("insecure").Bool(), false)
	addonOf(t, ws, ccm).call(http.StatusOK, "GET /version")

	delete(ws.Env, "PVE_TLS_FINGERPRINT")
	ws.Env["PVE_INSECURE"] = "true"
	expect.Equal(t, "insecure, as the provider is", ws.Write(token("ccm")).Plan().Change(ccm).After.Get("insecure").Bool(), true)
}

func TestNodesStayInReachAsTheyAreAddedAndMoved(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	sim.API.Do(http.MethodPost, "/pools", "poolid=next")
	node := func(role string, id int) string {
		return fmt.Sprintf(`resource "pve_k8s_node_vm" %[1]q {
			cluster  = "prod"
			name     = %[1]q
			role     = %[1]q
			vm_id    = %[2]d
			hosts    = ["pve1"]
			pool     = "prod"
			template = "ubuntu-shared"
			started  = false
		}
		`, role, id)
	}
	tokens := token("ccm", scoped) + token("csi", scopedWithDisks)
	ws.Write(tokens).Apply()
	nodes := node("control-plane", 401) + node("worker", 402)
	ws.Write(tokens + nodes).Apply()
	wantListed(t, sim, "acl "+csiUser+" "+csiRole+" ", "/storage/local-lvm", "/vms/402")
	ws.ExpectEmptyPlan()

	moved := strings.ReplaceAll(tokens, scoped, `pool = "next"`+"\n"+`rotation = "2"`)
	ws.Write(moved + nodes).Apply()
	addonOf(t, ws, ccm).calls(http.StatusOK, "GET /nodes/pve1/qemu/401/config", "GET /nodes/pve1/qemu/402/config")
	addonOf(t, ws, csi).call(http.StatusOK, "GET /nodes/pve1/qemu/402/config")
	nodes = strings.ReplaceAll(nodes, `pool     = "prod"`, `pool = "next"`)
	ws.Write(moved + nodes).Apply()
	ws.ExpectEmptyPlan()
	ws.Write(strings.ReplaceAll(moved, `"2"`, `"3"`) + nodes).Apply()
	wantListed(t, sim, "acl "+ccmUser+" "+ccmRole+" ", "/pool/next")
}
