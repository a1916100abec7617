package talos

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/distro"
)

type deletion struct {
	Patch string `yaml:"$patch"`
}

func (p *patch) setCluster(n Node, controlPlane bool) {
	set(p, p.locate("cluster.controlPlane.endpoint", "KubeClusterConfig", "endpoint"), n.Endpoint)
	if n.PodCIDR != "" {
		set(p, p.locate("cluster.network.podSubnets", "KubeNetworkConfig", "podSubnets"), []string{n.PodCIDR})
	}
	if n.ServiceCIDR != "" {
		set(p, p.locate("cluster.network.serviceSubnets", "KubeNetworkConfig", "serviceSubnets"), []string{n.ServiceCIDR})
	}
	set(p, location{mainDocument, "cluster.externalCloudProvider.enabled"}, n.ExternalCloudProvider)
	if !controlPlane {
		return
	}
	p.pinToNodeAddress(location{mainDocument, "cluster.etcd.advertisedSubnets"}, n)
	if n.Issuer != "" {
		p.setIssuer(n.Issuer)
	}
	if n.Schedulable {
		p.allowScheduling()
	}
}

// pinToNodeAddress keeps a daemon off the VIP and the other NICs, unless the base has chosen for it.
func (p *patch) pinToNodeAddress(subnets location, n Node) {
	if own := n.staticAddressCIDR(); own != "" && !p.inBase(subnets) {
		set(p, subnets, []string{own})
	}
}

// setIssuer replaces Talos's default, the endpoint, whose move would void every pod's token. One that
// the base has chosen stays.
func (p *patch) setIssuer(url string) {
	if account := (documentID{kind: "KubeServiceAccountConfig"}); p.baseHasKind(account.kind) {
		if textAt(p.base.find(account), "issuer.issuerURL") == textAt(p.base.find(documentID{kind: "KubeClusterConfig"}), "endpoint") {
			set(p, location{account, "issuer.issuerURL"}, url) // The audience follows it.
		}
		return
	}
	for _, flag := range []string{"service-account-issuer", "api-audiences"} {
		at := p.locate("cluster.apiServer.extraArgs."+flag, "KubeAPIServerConfig", "extraArgs."+flag)
		if p.inBase(at) {
			return
		}
		set(p, at, url)
	}
}

func (p *patch) allowScheduling() {
	node := documentID{kind: "KubeNodeConfig"}
	if !p.baseHasKind(node.kind) {
		set(p, location{mainDocument, "cluster.allowSchedulingOnControlPlanes"}, true)
	} else if indexOf(field(p.base.find(node), "taints"), distro.ControlPlaneRole) >= 0 {
		set(p, location{node, "taints"}, map[string]deletion{distro.ControlPlaneRole: {"delete"}})
	}
}

func (p *patch) setKubelet(n Node, controlPlane bool) {
	p.pinToNodeAddress(p.locate("machine.kubelet.nodeIP.validSubnets", "KubeNodeConfig", "nodeIP.validSubnets"), n)
	set(p, p.locate("machine.kubelet.extraConfig.providerID", "KubeletConfig", "config.providerID"), n.ProviderID)
	set(p, p.locate("machine.nodeLabels", "KubeNodeConfig", "labels"), n.Labels)
	for _, text := range n.Taints {
		t := distro.ParseTaint(text)
		if controlPlane {
			set(p, p.locate("machine.nodeTaints", "KubeNodeConfig", "taints"), map[string]string{t.Key: strings.TrimPrefix(t.Value+":"+t.Effect, ":")})
		} else { // NodeRestriction lets a worker set its taints only as it registers.
			set(p, p.locate("machine.kubelet.extraConfig.registerWithTaints", "KubeletConfig", "config.registerWithTaints"), []distro.Taint{t})
		}
	}
}

func (p *patch) setInstallDisk(n Node) {
	switch unattended := (documentID{kind: "UnattendedInstallConfig"}); {
	case n.InstallDisk == "":
	case p.baseHasKind(unattended.kind):
		set(p, location{unattended, "provisioning.diskSelector.match"}, fmt.Sprintf("disk.dev_path == %q", n.InstallDisk))
	default:
		set(p, location{mainDocument, "machine.install.disk"}, n.InstallDisk)
	}
}
