package moduleinput_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"terraform-provider-pve/internal/test/testenv/expect"
)

// addonCase is an edit of a sound call, the inputs of cluster_addons, and what they lead to.
type addonCase struct {
	edit, inputs string
	want         results
}

func expectAddons(t *testing.T, cases map[string]addonCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			laidOut := layOut(t, c.edit)
			expectLayout(t, laidOut, nil)
			c.want.expectIn(t, addonsOf(t, laidOut.GetAttr("summary"), c.inputs))
		})
	}
}

func TestAddonsAreInstalledWhereTheyAreAskedForAndCanStart(t *testing.T) {
	t.Parallel()
	const (
		csi       = `csi = { storages = { fast = {} } }` + "\n"
		noFlannel = k3s + `control_plane = { count = 1, k3s_config = "---\nflannel-backend: 'none' # Cilium\n---\n" }` + "\n"
		cilium    = `{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: c}, spec: {chart: \"cilium\"}}`
	)
	ingress := network(`ingress_pool = ["192.0.2.240"]`)
	waits := func(waitFor, appliesPool string) results {
		return results{"wait_for": waitFor, "applies_ingress_pool": appliesPool}
	}
	expectAddons(t, map[string]addonCase{
		"kubeadm's":              {csi, "", results{"installs": `{"ccm":true,"cni":true,"csi":true,"metallb":false}`, "wait_for": "null"}},
		"k3s's, less one":        {k3s + csi, `addons = { csi = { install = false } }`, results{"installs": `{"ccm":true,"cni":false,"csi":false,"metallb":false}`, "wait_for": "null"}},
		"only one that is named": {csi + ingress, "install_addons = false\n" + `addons = { cni = { install = true } }`, results{"installs": `{"ccm":false,"cni":true,"csi":false,"metallb":false}`}},
		"a choice not yet known": {"", `addons = { cni = { install = later } }`, results{"installs/cni": "later", "installs/ccm": "true", "wait_for": "later"}},
		"a choice with a fault":  {"", `addons = { cni = { install = "no" } }`, results{"installs/cni": "true"}},

		"MetalLB with all that it needs":  {ingress, "", results{"installs/metallb": "true", "applies_ingress_pool": "true", "ignore_exclude_lb": "false"}},
		"the CNI comes later":             {ingress, `addons = { cni = { install = false } }`, waits(`"registered"`, "false")},
		"the CCM comes later":             {ingress, `addons = { ccm = { install = false } }`, waits("null", "false")},
		"MetalLB is asked for by name":    {ingress, `addons = { cni = { install = false }, metallb = { install = true } }`, waits(`"registered"`, "true")},
		"k3s without flannel":             {noFlannel + ingress, "", waits(`"registered"`, "false")},
		"a CNI is among the manifests":    {noFlannel + ingress, `manifests = { cilium = { content = "` + cilium + `" } }`, waits(`"registered"`, "true")},
		"a manifest may be a CNI":         {noFlannel + ingress, `manifests = { a = { content = later } }`, waits(`"registered"`, "later")},
		"a CNI is in the user data":       {noFlannel + ingress + "\n" + `user_data = "#!/bin/sh\nls /etc/cni/net.d\n"`, "", waits(`"registered"`, "true")},
		"Talos's control planes run pods": {talos + `control_plane = { count = 1, schedulable = true }`, "", results{"ignore_exclude_lb": "true"}},
	})
}

// tolerated lists tolerations as key:Effect, with "role" for the control planes' own.
func tolerated(result cty.Value, addon string) string {
	var taints []string
	for _, toleration := range result.GetAttr("tolerations").GetAttr(addon).AsValueSlice() {
		taints = append(taints, toleration.GetAttr("key").AsString()+":"+toleration.GetAttr("effect").AsString())
	}
	return strings.Replace(strings.Join(taints, " "), "node-role.kubernetes.io/control-plane:NoSchedule", "role", 1)
}

func TestControllersGoToTheControlPlanesOnlyWhenEveryNodeIsTainted(t *testing.T) {
	t.Parallel()
	const dedicated = `control_plane = { count = 1, taints = ["dedicated=control:NoSchedule"] }` + "\n"
	for name, c := range map[string]struct {
		edit, inputs, ccm, controllers string
		nodePods, dnsHasANode          bool
	}{
		"no taints":                  {edit: pool(""), dnsHasANode: true},
		"only control planes":        {controllers: "role", dnsHasANode: true},
		"schedulable control planes": {edit: `control_plane = { count = 1, schedulable = true }`, dnsHasANode: true},
		"an open pool": {
			edit: k3s + `control_plane = { count = 1, taints = ["slow:PreferNoSchedule"], k3s_config = "node-taint: CriticalAddonsOnly=true:NoExecute" }` + "\n" + pool(`taints = ["slow:PreferNoSchedule"]`),
			ccm:  "CriticalAddonsOnly:NoExecute", nodePods: true, dnsHasANode: true,
		},
		"only a pool without nodes is open": {
			edit: dedicated + `worker_pools = { gpu = { count = 1, address_block = 1, taints = ["gpu:NoExecute"] }, general = { count = 0, address_block = 2 } }`,
			ccm:  "dedicated:NoSchedule", controllers: "role dedicated:NoSchedule", nodePods: true,
		},
		"spaces around a taint": {
			edit: `control_plane = { count = 1, taints = [" dedicated=control:NoSchedule\n"] }`,
			ccm:  "dedicated:NoSchedule", controllers: "role dedicated:NoSchedule", nodePods: true,
		},
		"Cilium lifts its own taint": {
			edit: dedicated + pool(`taints = ["node.cilium.io/agent-not-ready=true:NoExecute"]`),
			ccm:  "dedicated:NoSchedule", controllers: "role dedicated:NoSchedule", nodePods: true, dnsHasANode: true,
		},
		"members may have any taints": {edit: pool(""), inputs: `members = [{}]`, nodePods: true, dnsHasANode: true},
		"members may run CoreDNS":     {dedicated, `members = [{}]`, "dedicated:NoSchedule", "role dedicated:NoSchedule", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			result := addonsOf(t, layOut(t, c.edit).GetAttr("summary"), c.inputs)
			expect.Equal(t, "what the CCM tolerates", tolerated(result, "ccm"), c.ccm)
			expect.Equal(t, "what the controllers tolerate", tolerated(result, "controllers"), c.controllers)
			expect.Equal(t, "what MetalLB tolerates", tolerated(result, "metallb"), strings.TrimSpace(strings.TrimPrefix(c.controllers, "role")))
			if chart := tolerated(result, "ccm_chart"); chart != "" || c.ccm != "" {
				expect.Equal(t, "what the CCM's chart tolerates", chart, "role node.cloudprovider.kubernetes.io/uninitialized:NoSchedule "+c.ccm)
			}
			results{"tolerations/node_pods": fmt.Sprint(c.nodePods), "dns_has_a_node": fmt.Sprint(c.dnsHasANode)}.expectIn(t, result)
		})
	}
}

func TestTheCNIAndTaintsAreReadFromTalosConfigurations(t *testing.T) {
	t.Parallel()
	const (
		cniOff    = "cluster: {network: {cni: {name: none}}"
		documents = "machine: {}\n---\nkind: KubeNetworkConfig\n---\n"
	)
	summary := layOut(t, talos+pool(""), network(`ingress_pool = ["192.0.2.240"]`)).GetAttr("summary")
	for _, c := range []struct{ controlPlane, worker, want string }{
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
	} {
		result := addonsOf(t, summary, fmt.Sprintf("talos = { control_plane_config = %q, worker_config = %q }", c.controlPlane, c.worker))
		cni := "none"
		if result.GetAttr("wait_for").IsNull() {
			cni = "cni"
		} else if result.GetAttr("applies_ingress_pool").True() {
			cni = "supplied"
		}
		expect.Equal(t, c.controlPlane, strings.TrimSpace(cni+" "+tolerated(result, "metallb")), c.want)
	}
	results{"wait_for": "later", "applies_ingress_pool": "later", "tolerations/ccm": "later", "installs/metallb": "true"}.expectIn(t, addonsOf(t, summary, `talos = later`))
}

func TestTheRegionsOfAllCallsAreComparedAndTheirCAsJoined(t *testing.T) {
	t.Parallel()
	const own = `regions = ["east", "east"]` + "\n"
	shared := func(regions string) results { return results{"shared_regions": regions} }
	expectAddons(t, map[string]addonCase{
		"each call has its own":     {"", own + `members = [{ regions = ["west", "west"] }]`, shared("[]")},
		"a member has this one's":   {"", own + `members = [{ regions = ["east"] }]`, shared(`["east"]`)},
		"three members have one":    {"", own + `members = [{ regions = ["west"] }, { regions = ["west"] }, { regions = ["west"] }]`, shared(`["west"]`)},
		"a member's is not known":   {"", own + `members = [{ regions = [later] }]`, shared("later")},
		"the joined call has it":    {joined + network(""), own, shared(`["east"]`)},
		"a call without any tokens": {joined + network(""), `regions = []`, shared("[]")},

		"a CA as Notepad saves it": {"", `ccm_cas = ["\ufeff  BEGIN\r\n\r\n  a \r\nEND", "BEGIN\na\nEND\n", "other"]`, results{"ca_bundles": `{"ccm":"BEGIN\na\nEND\nother\n","csi":""}`}},
	})
}
