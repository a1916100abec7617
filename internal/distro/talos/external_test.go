package talos_test

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/distro/talos"
)

func withExternal() talos.Node {
	return talos.Node{
		Hostname: "prod-1", Networks: []talos.Network{{Address: "192.0.2.11/24", Gateway: "192.0.2.1"}, {Address: "169.254.35.255/32"}},
		External: &routing.Spec{CIDR: "198.51.100.0/24", Gateway: "198.51.100.1", APIVIP: "198.51.100.10"},
	}
}

// Talos does not look inside a static pod, so Kubernetes' own type reads it here.
func TestTheStaticPodRunsTheRoutingScriptUnchanged(t *testing.T) {
	t.Parallel()
	node := withExternal()
	node.RoutingImage = "registry.example.com/tools:1"
	rendered, err := talos.Render("machine: {type: controlplane}", node)
	must(t, err)
	var config struct{ Machine struct{ Pods []yaml.Node } }
	must(t, yaml.Unmarshal([]byte(rendered.Config), &config))
	text, err := yaml.Marshal(&config.Machine.Pods[0])
	must(t, err)
	var pod corev1.Pod
	must(t, kubeyaml.UnmarshalStrict(text, &pod))
	network, err := routing.Parse(*node.External)
	must(t, err)
	c := pod.Spec.Containers[0]
	// The kubelet would turn $$ into $.
	if !pod.Spec.HostNetwork || !*c.SecurityContext.Privileged || c.Image != node.RoutingImage || c.Command[2] != network.Script() || strings.Contains(c.Command[2], "$$") {
		t.Errorf("the pod is:\n%s", text)
	}
}

func TestAnExternalNetworkNeedsItsNICAndTheOnlyVIP(t *testing.T) {
	t.Parallel()
	for phrase, edit := range map[string]func(*talos.Node){
		"lacks its NIC":            func(n *talos.Node) { n.Networks = n.Networks[:1] },
		"from anchor_address":      func(n *talos.Node) { n.Networks[1].Address = "dhcp" },
		"on two networks":          func(n *talos.Node) { n.Networks[0].VIP = "192.0.2.10" },
		"Move it to external":      func(n *talos.Node) { n.Networks[1].VIP = "198.51.100.10" },
		"inside the ingress pool":  func(n *talos.Node) { n.External.IngressPool = []string{"198.51.100.8/29"} },
		"with networks[0].address": func(n *talos.Node) { n.Networks[0].Address = "198.51.100.11/24" },
	} {
		node := withExternal()
		edit(&node)
		if err := talos.Check("", node, problem.Unknown{"base"}); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: %v", phrase, err)
		}
	}
}
