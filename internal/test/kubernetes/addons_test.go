package kubernetes

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// aroundAddons is what the module's addons.tf and pins.tf read from its other files.
const aroundAddons = `
variable "distribution" { default = "kubeadm" }
variable "rotation" { default = "1" }
variable "members" { default = [] }
variable "addons" {
  type    = any
  default = {}
}
variable "manifests" { default = {} }
variable "install_addons" { default = true }
locals {
  addons       = var.addons
  user_manifests = var.manifests
  founds       = true
  has          = { ccm = true, talos = false }
  has_ingress  = false
  applies_pool = false
  layout       = { schedulable = false }
  has_taints   = false
  network      = { pod_cidr = "10.42.0.0/16" }
  ccm_clusters = concat(pve_ccm_token.this[*].cluster_config, var.members)
  csi_clusters = concat(pve_csi_token.this[*].cluster_config, var.members)
  ccm_cas      = pve_ccm_token.this[*].ca_certificate
  csi_cas      = pve_csi_token.this[*].ca_certificate

  role_toleration           = {}
  control_plane_tolerations = []
  controller_tolerations    = []
}
resource "pve_ccm_token" "this" {
  count    = 1
  cluster  = "test"
  rotation = var.rotation
}
resource "pve_csi_token" "this" {
  count    = 1
  cluster  = "test"
  storages = { local-lvm = { default = true } }
}
resource "pve_ceph_client" "this" {
  count = 0
  name  = "test"
  pool  = { name = "test" }
}
data "pve_metallb_config" "this" {
  count     = 0
  addresses = ["192.0.2.20"]
}
resource "pve_k8s_cluster" "c" {
  name      = "test"
  manifests = local.manifests
}
output "ccm_helm_values" {
  value     = local.addon_helm_values.ccm
  sensitive = true
}
output "csi_helm_values" {
  value     = local.addon_helm_values.csi
  sensitive = true
}
`

func startAddons(t *testing.T) clusterRig {
	t.Parallel()
	w := clusterRig{kubeenv.Start(t), t, testenv.Start(t).Workspace(t)}
	w.ws.Env["PVE_KUBECONFIG"] = w.KubeconfigFile()
	w.ws.Write(aroundAddons)
	for _, name := range []string{"addons.tf", "pins.tf"} {
		w.ws.WriteFile(name, string(orPanic(os.ReadFile("../../../modules/cluster/"+name))))
	}
	return w
}

func TestTheModuleKeepsAddonSettingsCurrentAndInstallsWhatIsAskedFor(t *testing.T) {
	w := startAddons(t)
	planned := func(args ...string) (urls []string) {
		entries := w.ws.Plan(args...).Change(clusterAddress).After.Get("manifests")
		for _, name := range []string{"cni", "ccm", "csi"} {
			if !entries.Get("addon/" + name + ".url").IsNull() {
				urls = append(urls, name)
			}
		}
		return urls
	}
	w.expect("kubeadm's add-ons", planned(), "[cni ccm csi]")
	w.expect("k3s's, less one", planned("-var=distribution=k3s", "-var=addons={csi={install=false}}"), "[ccm]")

	source, _ := serve(t, configMap("cni", "10.244.0.0/16"))
	settings := "install_addons = false\naddons = { cni = { install = true, replace = { \"10.244.0.0/16\" = \"10.42.0.0/16\" }, " + source + " } }\nmanifests = {\n" + inline("own", configMap("own", "a")) + "}\n"
	w.ws.WriteFile("terraform.tfvars", settings)
	w.ws.Apply()
	w.expect("the edited add-on, and the user's own", w.setting("cni")+" "+w.setting("own"), "10.42.0.0/16 a")
	orPanic(w.Client.StorageV1().StorageClasses().Get(t.Context(), "local-lvm", metav1.GetOptions{}))

	w.ws.WriteFile("terraform.tfvars", settings+`rotation = "2"
members = [{ url = "https://127.0.0.1:1/api2/json", insecure = false, token_id = "a@pve!b", token_secret = "c", region = "west" }]`)
	w.ws.Apply()
	for addon, at := range map[string][2]string{"ccm": {"kube-system", "proxmox-cloud-controller-manager"}, "csi": {"csi-proxmox", "proxmox-csi-plugin"}} {
		current := w.ws.Resource("pve_" + addon + "_token.this[0]").Get("token_secret").String()
		config := orPanic(w.Client.CoreV1().Secrets(at[0]).Get(t.Context(), at[1], metav1.GetOptions{})).Data["config.yaml"]
		if values := w.ws.Output(addon + "_helm_values").String(); !strings.Contains(values, `"existingConfigSecret": "`+at[1]) ||
			strings.Contains(values, "local-lvm") || strings.Contains(values, current) {
			t.Errorf("the chart would make the module's objects again:\n%s", values)
		}
		if text := string(config); !strings.Contains(text, current) || !strings.Contains(text, "west") {
			t.Errorf("%s lacks the current token or the second region:\n%s", addon, text)
		}
	}
	w.ws.ExpectEmptyPlan()
}
