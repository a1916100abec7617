package kubernetes

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

// kubectlApply applies the attributes of a resource that hold manifests.
func kubectlApply(t *testing.T, k *kubeenv.Cluster, resource testenv.Instance, attributes ...string) {
	t.Helper()
	var documents []string
	for _, attribute := range attributes {
		documents = append(documents, resource.Get(attribute).String())
	}
	apply := exec.CommandContext(t.Context(), need.Program(t, "kubectl"), "--kubeconfig", k.KubeconfigFile(), "apply", "--validate=strict", "-f", "-")
	apply.Stdin, apply.Env = strings.NewReader(strings.Join(documents, "---\n")), testenv.Environ(testenv.BaseEnv(t))
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

const defaultClass = "storageclass.kubernetes.io/is-default-class"

func TestKubernetesAcceptsACephClientsManifests(t *testing.T) {
	t.Parallel()
	ws := testenv.Start(t, testenv.WithSSH()).Workspace(t).Write(`
		resource "pve_ceph_client" "a" {
			name          = "no"
			pool          = { name = "1e3" }
			namespace     = "default"
			storage_class = { default = true, fstype = "xfs", reclaim_policy = "Retain" }
		}`)
	ws.Apply()
	made, k := ws.Resource("pve_ceph_client.a"), kubeenv.Start(t)
	kubectlApply(t, k, made, "manifests.config_map", "manifests.secret", "manifests.storage_class")

	class, err := k.Client.StorageV1().StorageClasses().Get(t.Context(), "ceph-rbd", metav1.GetOptions{})
	must(t, err)
	expect.Equal(t, "the pool", class.Parameters["pool"], "1e3")
	expect.Equal(t, "the reclaim policy", string(*class.ReclaimPolicy), "Retain")
	expect.Equal(t, "the default mark", class.Annotations[defaultClass], "true")
	const stage = "csi.storage.k8s.io/node-stage-secret-"
	secret, err := k.Client.CoreV1().Secrets(class.Parameters[stage+"namespace"]).Get(t.Context(), class.Parameters[stage+"name"], metav1.GetOptions{})
	must(t, err)
	expect.Equal(t, "the Secret", string(secret.Data["userID"])+" "+string(secret.Data["userKey"]), "no "+made.Get("key").String())
	config, err := k.Client.CoreV1().ConfigMaps("default").Get(t.Context(), "ceph-csi-config", metav1.GetOptions{})
	must(t, err)
	expect.Equal(t, "config.json", config.Data["config.json"], `[{"clusterID":"`+class.Parameters["clusterID"]+`","monitors":`+made.Get("monitors").String()+`}]`)
	if !strings.HasSuffix(made.Get("monitors.0").String(), ":6789") || !strings.Contains(made.Get("public_networks.0").String(), ".0/") {
		t.Errorf("the monitors are %s in %s", made.Get("monitors"), made.Get("public_networks"))
	}
}

func TestKubernetesAcceptsTheTokensManifests(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	sim.API.Clone(9000, 200, "prod-w-1")
	sim.API.Do(http.MethodPost, "/storage", "storage=No", "type=lvmthin", "vgname=pve", "thinpool=more", "content=images")
	ws := reattach.Provider(t, sim.Workspace(t))
	ws.WriteFile("ca.pem", "\ufeff"+strings.ReplaceAll(sim.CACertificate(), "\n", "\r\n")) // As Notepad saves it.
	ws.Write(`
		resource "pve_ccm_token" "a" {
			cluster        = "prod"
			ca_certificate = file("ca.pem")
		}
		resource "pve_csi_token" "a" {
			cluster        = "prod"
			ca_certificate = file("ca.pem")
			storages = {
				No      = {}
				ceph-vm = { name = "fast", fstype = "xfs", cache = "none", ssd = true, reclaim_policy = "Retain", default = true }
			}
		}`).Apply().ExpectWarning("reaches other disks on ceph-vm")
	k := kubeenv.Start(t)
	kubectlApply(t, k, ws.Resource("pve_csi_token.a"), "namespace_manifest", "secret_manifest", "storage_classes.No", "storage_classes.ceph-vm")
	kubectlApply(t, k, ws.Resource("pve_ccm_token.a"), "secret_manifest")

	for name, want := range map[string]string{
		"no":   `map[csi.storage.k8s.io/fstype:ext4 storage:No] WaitForFirstConsumer true Delete ""`,
		"fast": `map[cache:none csi.storage.k8s.io/fstype:xfs ssd:true storage:ceph-vm] WaitForFirstConsumer true Retain "true"`,
	} {
		c, err := k.Client.StorageV1().StorageClasses().Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		got := fmt.Sprintf("%v %s %t %s %q", c.Parameters, *c.VolumeBindingMode, *c.AllowVolumeExpansion, *c.ReclaimPolicy, c.Annotations[defaultClass])
		expect.Equal(t, "the class "+name, got, want)
	}
	for namespace, name := range map[string]string{"kube-system": "proxmox-cloud-controller-manager", "csi-proxmox": "proxmox-csi-plugin"} {
		secret, err := k.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		expect.Equal(t, "whether "+name+" verifies", strings.Contains(string(secret.Data["config.yaml"]), "insecure: false"), true)
		testenv.NewAddonAPI(t, secret.Data).Get(nil, "/nodes/pve1/qemu/200/config")
	}
}
