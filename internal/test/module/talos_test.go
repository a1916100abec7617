package module

import (
	"fmt"
	"os"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// aroundTalos is what cni.tf and taints.tf read from the module's other files.
const aroundTalos = `
variable "talos" { sensitive = true }
variable "distribution" { default = "talos" }
variable "manifests" { default = {} }
variable "members" { default = [] }
variable "user_data" { default = null }
locals {
  founds      = true
  has         = { talos = true }
  layout      = { schedulable = false }
  installs    = { cni = false }
  pools       = { for key in ["", "w"] : key => { taints = [], user_data = null } }
  nodes       = { cp = { pool = "" }, w = { pool = "w" } }
}
output "summary" {
  value = join(" ", concat(
    [local.has_cni ? "cni" : local.supplies_cni ? "supplied" : "none"],
    [for toleration in local.controller_tolerations : "${toleration.key}:${toleration.effect}" if toleration != local.role_toleration],
  ))
}`

func TestTheCNIAndTaintsAreReadFromTalosConfigurations(t *testing.T) {
	t.Parallel()
	const (
		cniOff    = "cluster: {network: {cni: {name: none}}"
		documents = "machine: {}\n---\nkind: KubeNetworkConfig\n---\n"
	)
	cases := []struct{ controlPlane, worker, want string }{
		{"cluster: {network: {dnsDomain: cluster.local}}", "", "cni"},
		{"cluster: {network: {cni: {name: custom}}}", "", "cni"},
		{cniOff + "} # - https://example.com/cilium.yaml", "", "none"},
		{cniOff + ", extraManifests: ['https://example.com/cert-manager.yaml']}", "", "none"},
		{cniOff + ", extraManifests: ['https://example.com/v3/calico.yaml']}", "", "supplied"},
		{cniOff + ", inlineManifests: [{contents: 'path: /etc/cni/net.d'}]}", "", "supplied"},
		{documents + "kind: KubeFlannelCNIConfig", "", "cni"},
		{documents, "", "none"},
		{documents + "{kind: KubeInlineManifestConfig, manifest: 'path: /etc/cni/net.d'}", "", "supplied"},
		{"machine: {nodeTaints: {a: 'b:NoExecute'}}", "", "cni"},
		{
			"machine: {nodeTaints: {a: 'b:NoExecute', c: NoSchedule, d: PreferNoSchedule}}",
			"machine: {kubelet: {extraConfig: {registerWithTaints: [{key: w, effect: NoSchedule}]}}}", "cni a:NoExecute c:NoSchedule",
		},
		{"{kind: KubeNodeConfig, taints: {a: NoSchedule}}", "{kind: KubeletConfig, config: {registerWithTaints: [{key: w, effect: NoExecute}]}}", "cni a:NoSchedule"},
	}
	ws, config := testenv.NewWorkspace(t), ""
	for i, c := range cases {
		config += override(fmt.Sprint("c", i), `source = "./part"`, fmt.Sprintf("talos = { control_plane_config = %q, worker_config = %q }", c.controlPlane, c.worker))
		config += fmt.Sprintf("output \"c%d\" { value = module.c%[1]d.summary }\n", i)
	}
	ws.WriteFile("part/main.tf", aroundTalos)
	for _, name := range []string{"cni.tf", "taints.tf"} {
		text, err := os.ReadFile("../../../modules/cluster/" + name)
		expect.NoError(t, err)
		ws.WriteFile("part/"+name, string(text))
	}
	ws.Write(config).Run("get")
	ws.Apply()
	outputs := ws.Run("output", "-no-color").Stdout
	for i, c := range cases {
		expect.Contains(t, c.controlPlane, outputs, fmt.Sprintf("c%d = %q", i, c.want))
	}
}
