package distribution_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/distribution"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// script packs names and texts as the bootstrap does. The module's tests hold the two together.
func script(files ...string) (text string) {
	for file := range slices.Chunk(files, 2) {
		text += fmt.Sprintf("unpack /etc/pve-k8s/%s <<'END_OF_FILE'\n%s\nEND_OF_FILE\n", file[0], base64.StdEncoding.EncodeToString([]byte(file[1])))
	}
	return text
}

func summary(n distribution.Node) string {
	words := []string{n.Version, n.ProviderID}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		words = append(words, key+"="+n.Labels[key])
	}
	for _, taint := range n.Taints {
		words = append(words, taint.ToString())
	}
	if n.ExternalCloudProvider {
		words = append(words, "external")
	}
	if n.OwnCNIOff {
		words = append(words, "no-cni")
	}
	return strings.ReplaceAll(strings.Join(strings.Fields(strings.Join(words, " ")), " "), "node-role.kubernetes.io/", "")
}

func TestWhatANodeRegistersWith(t *testing.T) {
	const meta = "provider-id: \"proxmox://dc1/101\"\n"
	kubeadm := script("distribution", "kubeadm", "role", "control-plane", "version", "v1.34.3", "schedulable", "true",
		"init.yaml", "---\nnodeRegistration: {taints: [{key: first, effect: NoSchedule}]}\n---\nkind: ClusterConfiguration",
		"join.yaml", `nodeRegistration:
  taints: [{key: a, value: b, effect: NoExecute}]
  kubeletExtraArgs: [{name: provider-id, value: '{{provider-id}}'}, {name: cloud-provider, value: external}, {name: node-labels, value: "x=1,z="}]`)
	for name, c := range map[string]struct{ meta, user, want string }{
		"other data":     {`kubernetes-version: "1.33.5"`, "#cloud-config\nruncmd: [join]", "v1.33.5"},
		"broken data":    {"{", "\x00{", ""},
		"kubeadm, joins": {meta, kubeadm, "v1.34.3 proxmox://dc1/101 control-plane= x=1 z= a=b:NoExecute external"},
		"kubeadm, first": {meta + `cluster-init: "true"`, kubeadm, "v1.34.3 control-plane= first:NoSchedule"},
		"k3s": {meta, script("distribution", "k3s", "role", "control-plane", "version", "v1.34.3+k3s2",
			"node.yaml", "node-name: '{{node-name}}'\nkubelet-arg+: ['provider-id={{provider-id}}']\nnode-taint+: ['a:NoSchedule']",
			"own.yaml", "node-taint+: b=c:NoExecute\nnode-label+: [x=1]\nflannel-backend: none"),
			"v1.34.3+k3s2 proxmox://dc1/101 control-plane=true etcd=true x=1 a:NoSchedule b=c:NoExecute no-cni"},
		"Talos 1.12, control plane": {meta, `
machine: {type: controlplane, kubelet: {image: "kubelet:v1.33.1@sha256:00"}, nodeLabels: {x: "1"}, nodeTaints: {a: "b:NoExecute", c: NoSchedule}}
cluster: {network: {cni: {name: none}}, externalCloudProvider: {enabled: true}}
---
kind: HostnameConfig`, "v1.33.1 control-plane= x=1 a=b:NoExecute c:NoSchedule control-plane:NoSchedule external no-cni"},
		"Talos 1.12, worker": {meta, "machine: {type: worker, kubelet: {extraConfig: {providerID: own, registerWithTaints: [{key: a, effect: NoSchedule}]}}}", "own a:NoSchedule"},
		"Talos 1.14": {meta, `
machine: {type: controlplane}
---
{kind: KubeletConfig, image: "kubelet:v1.36.0"}
---
{kind: KubeNodeConfig, labels: {node-role.kubernetes.io/control-plane: ""}, taints: {a: NoSchedule}}
---
{kind: KubeNetworkConfig}`, "v1.36.0 control-plane= a:NoSchedule no-cni"},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "the node", summary(distribution.Read([]byte(c.meta), []byte(c.user))), c.want)
		})
	}
}
