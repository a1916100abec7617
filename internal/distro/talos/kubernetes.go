package talos

import (
	"fmt"
	"strings"
)

const controlPlaneTaint = "node-role.kubernetes.io/control-plane"

type taint struct {
	Key    string `yaml:"key"`
	Value  string `yaml:"value,omitempty"`
	Effect string `yaml:"effect"`
}

func parseTaint(text string) taint {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return taint{key, value, effect}
}

type deletion struct {
	Patch string `yaml:"$patch"`
}

func (p *patch) cluster(n Node, controlPlane bool) {
	if n.Endpoint != "" {
		set(p, p.moved("cluster.controlPlane.endpoint", "KubeClusterConfig", "endpoint"), n.Endpoint)
	}
	if n.PodCIDR != "" {
		set(p, p.moved("cluster.network.podSubnets", "KubeNetworkConfig", "podSubnets"), []string{n.PodCIDR})
	}
	if n.ServiceCIDR != "" {
		set(p, p.moved("cluster.network.serviceSubnets", "KubeNetworkConfig", "serviceSubnets"), []string{n.ServiceCIDR})
	}
	if n.ExternalCloudProvider {
		set(p, place{legacy, "cluster.externalCloudProvider.enabled"}, true)
	}
	if !controlPlane {
		return
	}
	p.pin(place{legacy, "cluster.etcd.advertisedSubnets"}, n)
	if n.Issuer != "" {
		p.issuer(n.Issuer)
	}
	if n.Schedulable {
		p.allowScheduling()
	}
}

// pin keeps a daemon off the VIP and the other NICs, unless the base has chosen for it.
func (p *patch) pin(subnets place, n Node) {
	if own := n.own(); own != "" && !p.inBase(subnets) {
		set(p, subnets, []string{own})
	}
}

// issuer replaces Talos's default, the endpoint, whose move would void every pod's token. One that
// the base has chosen stays.
func (p *patch) issuer(url string) {
	if account := (id{kind: "KubeServiceAccountConfig"}); p.has(account.kind) {
		if text(p.base.find(account), "issuer.issuerURL") == text(p.base.find(id{kind: "KubeClusterConfig"}), "endpoint") {
			set(p, place{account, "issuer.issuerURL"}, url) // The audience follows it.
		}
		return
	}
	for _, flag := range []string{"service-account-issuer", "api-audiences"} {
		at := p.moved("cluster.apiServer.extraArgs."+flag, "KubeAPIServerConfig", "extraArgs."+flag)
		if p.inBase(at) {
			return
		}
		set(p, at, url)
	}
}

func (p *patch) allowScheduling() {
	node := id{kind: "KubeNodeConfig"}
	if !p.has(node.kind) {
		set(p, place{legacy, "cluster.allowSchedulingOnControlPlanes"}, true)
	} else if indexOf(field(p.base.find(node), "taints"), controlPlaneTaint) >= 0 {
		set(p, place{node, "taints"}, map[string]deletion{controlPlaneTaint: {"delete"}})
	}
}

func (p *patch) kubelet(n Node, controlPlane bool) {
	p.pin(p.moved("machine.kubelet.nodeIP.validSubnets", "KubeNodeConfig", "nodeIP.validSubnets"), n)
	if n.ProviderID != "" {
		set(p, p.moved("machine.kubelet.extraConfig.providerID", "KubeletConfig", "config.providerID"), n.ProviderID)
	}
	if len(n.Labels) > 0 {
		set(p, p.moved("machine.nodeLabels", "KubeNodeConfig", "labels"), n.Labels)
	}
	for _, text := range n.Taints {
		t := parseTaint(text)
		if controlPlane {
			set(p, p.moved("machine.nodeTaints", "KubeNodeConfig", "taints"), map[string]string{t.Key: strings.TrimPrefix(t.Value+":"+t.Effect, ":")})
		} else { // NodeRestriction lets a worker set its taints only as it registers.
			set(p, p.moved("machine.kubelet.extraConfig.registerWithTaints", "KubeletConfig", "config.registerWithTaints"), []taint{t})
		}
	}
}

func (p *patch) install(n Node) {
	switch unattended := (id{kind: "UnattendedInstallConfig"}); {
	case n.InstallDisk == "":
	case p.has(unattended.kind):
		set(p, place{unattended, "provisioning.diskSelector.match"}, fmt.Sprintf("disk.dev_path == %q", n.InstallDisk))
	default:
		set(p, place{legacy, "machine.install.disk"}, n.InstallDisk)
	}
}
