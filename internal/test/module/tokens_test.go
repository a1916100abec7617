package module

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const csiToken = "module.cluster.pve_csi_token.this[0]"

// logIn calls each region as an add-on would, with nothing but its Secret. It returns the tokens.
func (w *world) logIn(addon token.Addon) (tokens []string, err error) {
	namespace, name := addons.SecretName(addon)
	secret, err := w.k.Client.CoreV1().Secrets(namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var config struct{ Clusters []addons.Cluster }
	if err := yaml.Unmarshal(secret.Data["config.yaml"], &config); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for _, c := range config.Clusters {
		request, _ := http.NewRequestWithContext(w.t.Context(), http.MethodGet, c.URL+"/version", nil)
		request.Header.Set("Authorization", "PVEAPIToken="+c.TokenID+"="+c.TokenSecret)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK || c.Insecure {
			return nil, fmt.Errorf("%s: %s, insecure: %t", c.TokenID, response.Status, c.Insecure)
		}
		tokens = append(tokens, c.TokenID+"="+c.TokenSecret)
	}
	return tokens, nil
}

func (w *world) installedTokens(addon token.Addon) []string {
	w.t.Helper()
	tokens, err := w.logIn(addon)
	expect.NoError(w.t, err)
	return tokens
}

func works(sim *testenv.Sim, token string) bool {
	return sim.API.As(token).Try(nil, http.MethodGet, "/version") == nil
}

// csiController is the driver as its chart installs it: it mounts only config.yaml.
const csiController = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: csi, namespace: csi-proxmox}, spec: {selector: {matchLabels: {app: csi}},
 template: {metadata: {labels: {app: csi}}, spec: {tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}], nodeSelector: {kubernetes.io/hostname: prod-cp-1},
 terminationGracePeriodSeconds: 0, containers: [{name: c, image: pause, volumeMounts: [{name: config, mountPath: /etc/proxmox}]}],
 volumes: [{name: config, secret: {secretName: proxmox-csi-plugin, items: [{key: config.yaml, path: config.yaml}]}}]}}}}`

func TestTheSecretNeverHoldsADeadToken(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(workers int, csi string) *testenv.Workspace {
		return w.ws.Write(call(staticCluster, w.loopback(), lone, `drain = { timeout = "1s" }`,
			fmt.Sprintf(`worker_pools = { a = { count = %d, address_block = 1 } }`, workers),
			fmt.Sprintf(`manifests = { csi = { content = %q } }`, csiController),
			`csi = { storages = { local-lvm = {} }, rotation_grace = "0s", `+csi+` }`))
	}
	deployments := w.k.Client.AppsV1().Deployments("csi-proxmox")
	pause := func(paused bool) {
		_, err := deployments.Patch(t.Context(), "csi", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused), metav1.PatchOptions{})
		expect.NoError(t, err)
	}

	// As release 0.1.0 left it, but for who turned the verification off.
	with(1, `insecure = true, disks_on = "all"`).AddModule().Run("get")
	w.ws.Apply()
	expect.Equal(t, "where the driver may attach disks, as the call says", w.ws.Resource(csiToken).Get("disks_on").String(), "all")
	boots, stops := w.during(func() { with(1, "").Apply() })
	expect.Equal(t, "where it may by default", w.ws.Resource(csiToken).Get("disks_on").String(), "workers")
	expect.Same(t, "boots and stops", append(boots, stops...))
	first, older := w.installedTokens(token.CSI)[0], w.ws.ReadFile("terraform.tfstate")
	driver, err := deployments.Get(t.Context(), "csi", metav1.GetOptions{})
	expect.NoError(t, err)
	expect.Contains(t, "the driver's pod", driver.Spec.Template.Spec.String(), "/etc/proxmox-ca/ca.crt")
	await.For(t, "the driver to run", func() bool { return len(w.readyPods("csi")) == 1 })

	var revocations atomic.Int32
	w.Inject(pvesim.Fault{Method: http.MethodDelete, Path: "/token/", Before: func() {
		revocations.Add(1)
		namespace, name := addons.SecretName(token.CSI)
		secret, _ := w.k.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
		now, _ := deployments.Get(t.Context(), "csi", metav1.GetOptions{})
		id, _, _ := strings.Cut(first, "=")
		if strings.Contains(string(secret.Data["config.yaml"]), id) || now.Generation == driver.Generation || now.Status.UpdatedReplicas != now.Status.Replicas {
			t.Errorf("a token is revoked before the driver has left %s", id)
		}
	}})

	w.k.Deployment("web", 1)
	w.k.Budget("web", 1)
	with(0, `rotation = "2"`).Try("apply").ExpectError("web")
	second := w.installedTokens(token.CSI)[0]
	expect.Equal(t, "behind a blocked drain, the first token works", works(w.Sim, first), false)
	expect.Equal(t, "revocations", revocations.Load(), 1)

	// The older state knows nothing of the token in use, and the driver does not restart.
	w.k.DeleteBudget("web")
	pause(true)
	w.ws.WriteFile("terraform.tfstate", older)
	with(1, `rotation = "2"`).Try("apply").ExpectError("k8s-csi-prod@pve still works").ExpectWarning("not revoked yet", "Deployment csi-proxmox/csi")
	expect.Equal(t, "the token in the driver's pod works", works(w.Sim, second), true)
	third := w.installedTokens(token.CSI)[0]

	pause(false)
	w.ws.Apply()
	expect.Same(t, "the Secret's token", w.installedTokens(token.CSI), third)
	expect.Equal(t, "the second token works", works(w.Sim, second), false)
	w.ws.ExpectEmptyPlan()
}

func TestTheCSITokenCannotTakeAControlPlanesDisk(t *testing.T) {
	t.Parallel()
	w := startBare(t)
	w.useKubeconfigOf(w)
	const onLocal = `storages = { local-lvm = {} }`
	with := func(workers int, csi ...string) *testenv.Workspace {
		return w.writeResources(resources{workers: workers, blocks: `resource "pve_csi_token" "this" {
			cluster = "prod"
			pool    = pve_pool.this.name
			` + strings.Join(csi, "\n") + "\n}\n"})
	}
	// Without the module's report, each plan stops at the first resources that lack a privilege.
	with(1, onLocal, `disks_on = "all"`)
	for range 3 {
		w.RunPrintedGrants(w.ws.Try("plan"))
	}
	w.ws.Apply()
	made := w.ws.Resource("pve_csi_token.this")
	driver := w.API.As(made.Get("token_id").String() + "=" + made.Get("token_secret").String())
	path := func(name string) string {
		vm := w.API.VMNamed(name)
		return fmt.Sprintf("/nodes/%s/qemu/%d", vm.Host, vm.ID)
	}
	attach := func(name string) error {
		volume := "vm-9999-pvc-" + name
		driver.Do(http.MethodPost, "/nodes/"+w.API.VMNamed(name).Host+"/storage/local-lvm/content", "vmid=9999", "filename="+volume, "size=1G")
		return driver.TryTask(http.MethodPost, path(name)+"/config", "scsi1=local-lvm:"+volume)
	}
	expect.NoError(t, attach("prod-cp-1"))

	// The control plane keeps its grant until its volume is detached. The new worker has one when it boots.
	var granted atomic.Bool
	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/status/start", Before: func() {
		granted.Store(driver.Try(nil, http.MethodGet, path("prod-a-2")+"/config") == nil)
	}})
	with(1, onLocal).Apply()
	with(2, onLocal).Apply()
	expect.Equal(t, "the driver reaches a new worker before its boot", granted.Load(), true)
	expect.NoError(t, attach("prod-a-2"))
	driver.Do(http.MethodPut, path("prod-cp-1")+"/unlink", "idlist=scsi1")
	with(1, onLocal).Apply()

	plane := w.API.VMNamed("prod-cp-1")
	disk, _, _ := strings.Cut(plane.Config["scsi0"], ",")
	for what, err := range map[string]error{
		"moving the disk":    driver.TryTask(http.MethodPost, path("prod-cp-1")+"/move_disk", "disk=scsi0", "storage=local-lvm"),
		"reassigning it":     driver.TryTask(http.MethodPost, path("prod-cp-1")+"/move_disk", "disk=scsi0", fmt.Sprint("target-vmid=", w.API.VMNamed("prod-a-1").ID), "target-disk=scsi5"),
		"attaching it as is": driver.TryTask(http.MethodPost, path("prod-a-1")+"/config", "scsi5="+disk),
	} {
		expect.Contains(t, what, fmt.Sprint(err), "Permission check failed")
	}
	var acls []struct{ Path, UGID string }
	w.API.Get(&acls, "/access/acl")
	acls = slices.DeleteFunc(acls, func(e struct{ Path, UGID string }) bool { return e.UGID != "k8s-csi-prod@pve" })
	expect.Equal(t, "the user's ACLs", fmt.Sprint(acls), fmt.Sprintf("[{/storage/local-lvm k8s-csi-prod@pve} {/vms/%d k8s-csi-prod@pve}]", w.API.VMNamed("prod-a-1").ID))
	w.ws.ExpectEmptyPlan()

	w.ws.Env["PVE_API_TOKEN"] = w.AdminToken()
	with(1, `storages = { ceph-vm = {} }`).Plan().ExpectWarning("reaches other disks on ceph-vm", "control plane prod-cp-1", "ubuntu-shared (VM 9001)")
	with(1, onLocal, `disks_on = "nodes"`).Apply("-target=pve_csi_token.this")
	expect.NoError(t, driver.Try(nil, http.MethodGet, path("prod-cp-1")+"/config"))
}

func TestCallsThatShareARegionAreRefusedAtTheFirstPlan(t *testing.T) {
	t.Parallel()
	w := start(t)
	reattach.Detach(w.ws)
	// Another Proxmox, with a CA of its own and the same name.
	west := testenv.Start(t, testenv.WithKubernetes(w.journal))
	const pool = `worker_pools = { b = { count = 1, address_block = 2 } }`
	with := func(members, provider, rotation string) *testenv.Workspace {
		ccm := fmt.Sprintf(`ccm = { rotation = %q, rotation_grace = "0s" }`, rotation)
		joined := call(staticCluster, w.loopback(), pool, ccm, `name_prefix = "prod-b"`, `join = module.cluster.join`, `control_plane = { count = 0 }`, `providers = { pve = pve.b }`)
		return w.ws.Write(call(staticCluster, w.loopback(), lone, ccm, members) +
			strings.Replace(joined, `module "cluster"`, `module "b"`, 1) + "provider \"pve\" {\nalias = \"b\"\n" + provider + "\n}\n")
	}
	const members = `members = [module.b.member]`
	elsewhere := fmt.Sprintf("endpoint = %q\napi_token = %q\ntls_fingerprint = %q\n", west.URL(), west.AdminToken(), west.Fingerprint())
	with(members, "", "").Using(testenv.Terraform).AddModule().Run("get")
	w.ws.Try("plan").ExpectError("have the region pve-dc1", "worker_pools")
	with("", elsewhere, "").Try("plan").ExpectError("have the region pve-dc1", "set another region")

	elsewhere += `region = "west"`
	with("", elsewhere, "").Apply()
	with(members, elsewhere, "").Apply().ExpectWarning("does not have the token of k8s-ccm-prod-b@pve", "members")
	before := w.installedTokens(token.CCM)
	with(members, elsewhere, "2").Apply()
	expect.Equal(t, "the regions in the Secret", len(w.installedTokens(token.CCM)), 2)
	expect.Equal(t, "an old token works", works(w.Sim, before[0]) || works(west, before[1]), false)

	// The teardown that the first call declares covers the other's node.
	w.k.Deployment("web", 1)
	w.k.Budget("web", 1)
	with(members, strings.Replace(elsewhere, `"west"`, `"pve-dc1"`, 1), "2").Destroy()
	expect.Same(t, "the VMs", append(w.API.VMNames(), west.API.VMNames()...))
}
