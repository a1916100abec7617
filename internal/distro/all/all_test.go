package all

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestEveryInstallerDeclaresAllThatTheProviderNeeds(t *testing.T) {
	// A bundle has room for no other secret.
	attributes := map[string]bool{"service_account_key": true, "token": true, "agent_token": true}
	for _, a := range new(pki.Bundle).AllAuthorities() {
		attributes[a.Attribute] = true
	}
	for _, installer := range Installers() {
		facts, secrets := installer.Facts(), installer.Secrets()
		boot, err := installer.FirstBoot(t.Context(), distro.Node{Role: distro.Worker}, "")
		expect.NoError(t, err)
		_, tokenErr := secrets.ParseToken(secrets.NewToken())
		for what, declared := range map[string]bool{
			"a described ConfigAttribute":            facts.Descriptions[facts.ConfigAttribute] != "",
			"a description of its critical settings": facts.CriticalSettingsAttribute == "" || facts.Descriptions[facts.CriticalSettingsAttribute] != "",
			"the secrets that every cluster needs":   secrets.Has("ca") && secrets.Has("etcd_ca") && secrets.Has("service_account_key") && secrets.Has("token"),
			"tokens that it can read back":           tokenErr == nil,
			"TokenWarning and EndpointMoveSteps":     secrets.TokenWarning != nil && len(secrets.EndpointMoveSteps) > 0,
			"one of RotateToken and WhyNoRotation":   (secrets.RotateToken == nil) != (secrets.WhyNoRotation == ""),
			"a first program with its own name":      strings.HasPrefix(boot.Programs[0].Name, facts.Name),
		} {
			if !declared {
				t.Errorf("%s lacks %s", facts.Name, what)
			}
		}
		for attribute := range secrets.Names {
			if !attributes[attribute] {
				t.Errorf("pki.Bundle has no room for the %s of %s", attribute, facts.Name)
			}
		}
	}
}

func TestAConfigurationIsSummarizedAsFarAsItCanBeRead(t *testing.T) {
	type summary = distro.ConfigSummary
	gpu := []distro.Taint{{Key: "gpu", Value: "a", Effect: "NoSchedule"}, {Key: "old", Effect: "NoExecute"}}
	const (
		objects = "[{key: gpu, value: a, effect: NoSchedule}, {key: old, effect: NoExecute}]"
		byKey   = "{old: NoExecute, gpu: 'a:NoSchedule'}"
	)
	for _, c := range []struct {
		distribution, config string
		want                 summary
	}{
		{"kubeadm", "", summary{}},
		{"kubeadm", "a: b: c\n---\nnodeRegistration: {taints: " + objects + "}", summary{Taints: gpu}},
		{"kubeadm", "nodeRegistration: {taints: 7, ignorePreflightErrors: [NumCPU]}", summary{IgnoredPreflightErrors: []string{"NumCPU"}}},
		{"kubeadm", "kind: InitConfiguration\nnodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: 10.0.0.1}]}\n---\nkind: JoinConfiguration\n" +
			"nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: '::'}, {name: provider-id, value: 'x://{{node-name}}'}, {name: hostname-override, value: a}]}",
			summary{FixedIdentity: []distro.IdentityFlag{{Name: "hostname-override", Placeholder: "{{node-name}}"}}}},
		{"k3s", "node-ip: 10.0.0.1\nkubelet-arg: [max-pods=9, --provider-id=a]", summary{HasCNI: true, FixedIdentity: []distro.IdentityFlag{
			{Name: "node-ip", Placeholder: "{{node-ip}}"}, {Name: "provider-id", Placeholder: "{{provider-id}}"},
		}}},
		{"k3s", "", summary{HasCNI: true}},
		{"k3s", "---\nflannel-backend: none", summary{}},
		{"k3s", "node-taint: gpu=a:NoSchedule, old:NoExecute", summary{HasCNI: true, Taints: gpu}},
		{"k3s", "node-taint: [gpu=a:NoSchedule]\nnode-taint+: [old:NoExecute]", summary{HasCNI: true, Taints: gpu}},
		{"talos", "machine: {nodeTaints: " + byKey + "}", summary{HasCNI: true, Taints: gpu}},
		{"talos", "machine: {kubelet: {extraConfig: {registerWithTaints: " + objects + "}}}\ncluster: {network: {cni: {name: none}}}", summary{Taints: gpu}},
		{"talos", "kind: KubeNetworkConfig\n---\nkind: KubeNodeConfig\ntaints: " + byKey, summary{Taints: gpu}},
		{"talos", "kind: KubeNetworkConfig\n---\nkind: KubeFlannelCNIConfig\n---\nconfig: {registerWithTaints: " + objects + "}", summary{HasCNI: true, Taints: gpu}},
		{"talos", "cluster: {extraManifests: [a], inlineManifests: [{contents: b}]}\n---\nurl: c\n---\nmanifest: d", summary{HasCNI: true, Manifests: []string{"a", "b", "c", "d"}}},
	} {
		if got := Find(c.distribution).Summarize(c.config); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s with %q: got %+v, want %+v", c.distribution, c.config, got, c.want)
		}
	}
}

func TestAControllerIsRecognisedByItsNodes(t *testing.T) {
	for _, c := range []struct {
		kubelet     string
		annotations map[string]string
		title       string
		member      bool
	}{
		{"v1.34.3", nil, "", false},
		{"v1.34.3+k3s1", nil, "k3s", false},
		{"v1.34.3+rke2r1", map[string]string{"etcd.rke2.cattle.io/node-name": "a"}, "RKE2", true},
		{"", map[string]string{"etcd.k3s.cattle.io/node-name": "a", "etcd.k3s.cattle.io/removed-node-name": "a"}, "k3s", false},
		{"", map[string]string{"etcd.k3s.cattle.io/node-name": "b", "etcd.k3s.cattle.io/removed-node-name": "a"}, "k3s", true},
	} {
		var node corev1.Node
		node.Status.NodeInfo.KubeletVersion, node.Annotations = c.kubelet, c.annotations
		title, member := "", false
		if controller := ControllerOf(&node); controller != nil {
			title, member = controller.Title, controller.IsEtcdMember(&node)
		}
		if title != c.title || member != c.member {
			t.Errorf("%+v: got %q, and as a member %t", c, title, member)
		}
	}
}

func TestAVersionMayNameOnlyABuildOfItsOwnDistribution(t *testing.T) {
	for text, want := range map[string]bool{
		"1.34.3": true, "v1.34.0+k3s12": true, "1.34": false, "1.34.03": false, "2.0.0": false, "1.34.3+k3s0": false, "1.34.3+1": false, "1.34.3+other1": false,
	} {
		expect.Equal(t, "whether "+text+" is a full version", VersionPattern.MatchString(text), want)
	}
	expect.NoError(t, CheckBuild("version", "k3s", "1.34.3+k3s2"))
	expect.NoError(t, CheckBuild("version", "kubeadm", "1.34.3"))
	expect.NoError(t, CheckBuild("version", "", "1.34.3+k3s2"))
	if err := CheckBuild("version", "kubeadm", "1.34.3+k3s2"); !strings.Contains(fmt.Sprint(err), "is a version of k3s") {
		t.Errorf("got %v", err)
	}
}
