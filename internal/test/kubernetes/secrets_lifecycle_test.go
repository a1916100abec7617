package kubernetes

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

func TestTheCAsAreNeverLostUnannounced(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := reattach.Provider(t, testenv.NewWorkspace(t)).Using(cli)
		ws.Write(secretsConfig("kubeadm", "api.example.test")).Apply()
		// An update stores the mark by which -replace is told, and that must not block the ways out.
		ws.Write(secretsConfig("kubeadm", "api.example.test:6443")).Apply()
		first := storedBundle(t, ws)
		ws.Write("").Try("plan").ExpectSuccess().ExpectWarning("DESTROYS the CAs of cluster prod")
		ws.Write(secretsConfig("k3s", "api.example.test")).Apply().ExpectWarning("REPLACES the CAs of cluster prod")
		ws.Write(secretsConfig("k3s", "api.example.test:6443")).Apply()
		second := storedBundle(t, ws)
		ws.Try("plan", "-replace="+secretsAddress).ExpectError("would REPLACE the CAs", "taint")
		ws.Run("taint", secretsAddress)
		if ws.Apply(); second.CA == first.CA || storedBundle(t, ws).CA == second.CA {
			t.Fatal("a replacement kept the CA")
		}
		ws.Destroy().ExpectWarning("DESTROYS the CAs")
	})
}

func TestTheEndpointMovesOnlyWhenToldAndKeepsTheCAs(t *testing.T) {
	t.Parallel()
	ws := reattach.Provider(t, testenv.NewWorkspace(t))
	ws.Write(secretsConfig("kubeadm", "api.example.test")).Apply()
	want, kubeconfig := storedBundle(t, ws), secretsAttribute(ws, "kubeconfig")
	ws.Write(secretsConfig("kubeadm", "https://API.example.test:6443/")).Apply()
	if storedBundle(t, ws) != want || secretsAttribute(ws, "kubeconfig") != kubeconfig {
		t.Fatal("another spelling changed the secrets")
	}
	const wayOut = `endpoint_moved_from = "api.example.test:6443"`
	ws.Write(secretsConfig("kubeadm", "2001:db8::10", `endpoint_moved_from = "other.example.test"`)).Try("plan").ExpectError("cannot be moved", "certSANs", wayOut)
	ws.Write(secretsConfig("kubeadm", "2001:db8::10", wayOut)).Apply()
	if want.Endpoint = "[2001:db8::10]:6443"; storedBundle(t, ws) != want || restConfig(t, secretsAttribute(ws, "kubeconfig")).Host != "https://"+want.Endpoint {
		t.Fatal("the move changed more or less than the endpoint")
	}
}

func TestInputsThatAreUnknownAtPlanKeepTheSecretsAndTheirGuards(t *testing.T) {
	t.Parallel()
	ws := reattach.Provider(t, testenv.NewWorkspace(t))
	late := func(endpoint string) string {
		return secretsConfig("kubeadm", "${terraform_data.late.output}") + fmt.Sprintf(`resource "terraform_data" "late" { input = %q }`, endpoint)
	}
	ws.Write(late("192.0.2.10")).Apply()
	want, kubeconfig := storedBundle(t, ws), secretsAttribute(ws, "kubeconfig")
	ws.Write(late("192.0.2.10:6443")).Apply()
	ws.Write(late("192.0.2.11")).Try("apply").ExpectError("cannot be moved")
	if storedBundle(t, ws) != want || secretsAttribute(ws, "kubeconfig") != kubeconfig {
		t.Fatal("the secrets changed")
	}
}

func TestASavedBundleIsImportedWithoutBeingShown(t *testing.T) {
	t.Parallel()
	saved, err := all.FillBundle(pki.Bundle{Cluster: "prod", Distribution: "k3s", Endpoint: "192.0.2.10:6443"}, time.Now())
	must(t, err)
	ws := reattach.Provider(t, testenv.NewWorkspace(t)).Write(secretsConfig("k3s", "192.0.2.10:6443"))
	ws.WriteFile("prod.bundle", saved.Encode()+"\n")
	if result := ws.Try("import", secretsAddress, saved.Encode()).ExpectError("path of a readable file"); strings.Contains(result.Stderr, saved.Encode()[:60]) {
		t.Fatal("the error quotes the bundle")
	}
	ws.Import(secretsAddress, "prod.bundle")
	if ws.ExpectEmptyPlan(); storedBundle(t, ws) != saved {
		t.Fatal("another bundle was imported")
	}
	ws.Write(secretsConfig("k3s", "192.0.2.10", `token_rotation = "1"`)).Try("plan").ExpectError("cannot be rotated from here", "datastore")
	ws.Write(secretsConfig("k3s", "192.0.2.10", `token = "K10`+strings.Repeat("a", 64)+`::server:rotated"`)).Apply().ExpectWarning("k3s token rotate")
	if saved.Token = "rotated"; storedBundle(t, ws) != saved {
		t.Fatal("more or less than the token changed")
	}
}

func TestCAsThatKubeadmMadeAreTakenAndBadOnesRefused(t *testing.T) {
	t.Parallel()
	ws := reattach.Provider(t, testenv.NewWorkspace(t))
	kubeadmCerts(t, ws.Dir, "192.0.2.10:6443")
	given := func(name, certificate, key string) string {
		return fmt.Sprintf(`%s = { certificate = file("pki/%s.crt"), key = file("pki/%s.key") }`, name, certificate, key)
	}
	write := func(lines ...string) *testenv.Workspace {
		return ws.Write(secretsConfig("kubeadm", "192.0.2.10", lines...))
	}
	for name, age := range map[string]int{"expired": 21 * 12, "aging": 19*12 + 6} {
		b, err := all.FillBundle(pki.Bundle{Distribution: "kubeadm"}, time.Now().AddDate(0, -age, 0))
		must(t, err)
		ws.WriteFile(filepath.Join("pki", name+".crt"), b.CA.Certificate)
		ws.WriteFile(filepath.Join("pki", name+".key"), b.CA.Key)
	}
	result := write(given("ca", "apiserver", "apiserver"), given("etcd_ca", "etcd/ca", "ca"), `token = "hunter2"`, `agent_token = "x"`).Try("plan")
	result.ExpectError("ca.certificate", "is not a CA").ExpectError("etcd_ca.key", "not the key of").
		ExpectError("token cannot be used").ExpectError("kubeadm has no agent_token")
	for _, e := range result.Errors {
		if strings.Contains(e.Detail, "hunter2") {
			t.Fatal(e)
		}
	}
	write(given("ca", "expired", "expired")).Try("plan").ExpectError("ca has expired")

	write(given("ca", "ca", "ca"), given("etcd_ca", "etcd/ca", "etcd/ca"), `service_account_key = file("pki/sa.key")`, `token = "abcdef.0123456789abcdef"`).Apply()
	want := storedBundle(t, ws)
	if want.CA.Certificate != ws.ReadFile("pki/ca.crt") || want.EtcdCA.Key != ws.ReadFile("pki/etcd/ca.key") ||
		want.ServiceAccountKey != ws.ReadFile("pki/sa.key") || want.Token != "abcdef.0123456789abcdef" {
		t.Fatal("the bundle lacks what was given")
	}
	write(given("etcd_ca", "aging", "aging")).Apply().ExpectWarning("REPLACES the etcd_ca")
	if want.EtcdCA = (pki.KeyPair{Certificate: ws.ReadFile("pki/aging.crt"), Key: ws.ReadFile("pki/aging.key")}); storedBundle(t, ws) != want {
		t.Fatal("more or less than etcd's CA changed")
	}
	// A client certificate that its CA cuts short is not renewed at every refresh.
	if warnings := ws.ExpectEmptyPlan().ExpectWarning("etcd_ca of cluster prod is valid only until").Warnings; len(warnings) != 1 {
		t.Fatal(warnings)
	}
}
