package token_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	kubectl := func(stdin string, args ...string) string {
		t.Helper()
		cmd := exec.Command(need.Program(t, "kubectl"), append(args, "--kubeconfig", k.KubeconfigFile())...)
		cmd.Stdin, cmd.Env = strings.NewReader(stdin), testenv.Environ(testenv.BaseEnv(t))
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	sim, ws := start(t)
	sim.API.Do(http.MethodPost, "/storage", "storage=No", "type=lvmthin", "vgname=pve", "thinpool=more", "content=images")
	ca := sim.Env()["PVE_CA_CERTIFICATE"]
	if text, err := os.ReadFile(ca); err == nil {
		ca = string(text)
	}
	ws.WriteFile("ca.pem", "\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n")) // As Notepad saves it.
	const trust = `ca_certificate = file("ca.pem")`
	ws.Write(token("ccm", trust) + token("csi", trust, `storages = {
		No      = {}
		ceph-vm = { name = "fast", fstype = "xfs", cache = "none", ssd = true, reclaim_policy = "Retain", default = true }
	}`)).Apply().ExpectWarning("reaches other disks on ceph-vm")
	driver := ws.Resource(csi)
	kubectl(strings.Join([]string{
		driver.Get("namespace_manifest").String(), driver.Get("secret_manifest").String(), ws.Resource(ccm).Get("secret_manifest").String(),
		driver.Get("storage_classes.No").String(), driver.Get("storage_classes.ceph-vm").String(),
	}, "---\n"), "apply", "--validate=strict", "-f", "-")

	got := kubectl("", "get", "storageclass", "no", "fast", "-o", `jsonpath={range .items[*]}{.parameters} {.volumeBindingMode} `+
		`{.allowVolumeExpansion} {.reclaimPolicy} {.metadata.annotations.storageclass\.kubernetes\.io/is-default-class};{end}`)
	if want := `{"csi.storage.k8s.io/fstype":"ext4","storage":"No"} WaitForFirstConsumer true Delete ;` +
		`{"cache":"none","csi.storage.k8s.io/fstype":"xfs","ssd":"true","storage":"ceph-vm"} WaitForFirstConsumer true Retain true;`; got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	for namespace, name := range map[string]string{"kube-system": "proxmox-cloud-controller-manager", "csi-proxmox": "proxmox-csi-plugin"} {
		first, second, _ := strings.Cut(kubectl("", "get", "secret", "-n", namespace, name, "-o", `jsonpath={.data.config\.yaml} {.data.ca\.crt}`), " ")
		config, _ := base64.StdEncoding.DecodeString(first)
		mounted, _ := base64.StdEncoding.DecodeString(second)
		if !strings.Contains(string(config), "insecure: false") {
			t.Fatalf("%s does not verify", name)
		}
		newAddon(t, string(config), string(mounted)).call(http.StatusOK, "GET "+ownVM+"/config")
	}
}

func TestSecretsStayOutOfLogsAndComments(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"] = "TRACE", filepath.Join(ws.Dir, "trace.log")
	output := ws.Write(token("csi", scopedWithDisks)).Apply().Stdout
	first := ws.Resource(csi).Get("token_secret").String()
	output += ws.Write(token("csi", scopedWithDisks, `rotation = "2"`)).Plan().Text() + ws.Apply(testenv.PlanFile).Stdout
	output += ws.ReadFile("trace.log") + strings.Join(inventory(sim), "\n")
	if !strings.Contains(output, "/token/k8s-2") {
		t.Fatal("the log does not cover the issuing")
	}
	for _, secret := range []string{first, ws.Resource(csi).Get("token_secret").String()} {
		if strings.Contains(output, secret) {
			t.Fatal("a secret got out")
		}
	}
}

func TestBadInputIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	_, ws := start(t)
	result := ws.Write(`resource "pve_ccm_token" "b" { cluster = "a'; b: $(c)" }` + "\n" +
		token("ccm", `pool = "../vms"`, `user_id = "a@pve,root@pam"`, `role_id = "pveCCM"`, `url = "http://pve1"`, `expires_at = "soon"`,
			`rotation_grace = "1d"`, `ca_certificate = "ca.pem"`, `extra_privileges = ["VM.Audit,Sys.Modify"]`) +
		token("csi", `storages = { "a\nb: c" = {}, a_b = {}, a-b = { fstype = "zfs" } }`)).Try("plan")
	for _, phrase := range []string{
		"cluster must be", "pool must be", "user_id must be", "begin with PVE", "https://", "a time such as", "a duration such as",
		"PEM text", "one privilege", "a storage's name", "fstype", "Two StorageClasses",
	} {
		result.ExpectError(phrase)
	}
	ws.Write(token("ccm", `extra_privileges = ["VM.Monitor"]`)+token("csi", `expires_at = "2020-01-01T00:00:00Z"`)).Try("plan").
		ExpectError("extra_privileges", "does not know VM.Monitor").ExpectError("expires_at", "Set a later time")
}

func TestAddonConfigJoinsTokens(t *testing.T) {
	t.Parallel()
	_, ws := start(t)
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
