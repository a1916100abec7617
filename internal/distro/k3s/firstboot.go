package k3s

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/kubevip"
	"terraform-provider-pve/internal/distro/yamldoc"
)

//go:embed guest
var guest embed.FS

func (Distribution) AdjustNode(n *distro.Node) (err error) {
	if strings.Contains(n.ImageRepository, "/") {
		err = problem.At("image_repository", "k3s takes a registry without a path", "Give the host alone, or name the URL with its path in the mirrors of registries[\"docker.io\"].")
	}
	if n.Role != distro.ControlPlane {
		n.ImageRepository = "" // Agents learn it from the servers.
	}
	if n.Role == distro.Image {
		n.KubeVIPImage = "" // No container image is pulled into a template.
	}
	return err
}

type firstBoot struct {
	distro.Node
	config config
}

func (Distribution) FirstBoot(_ context.Context, node distro.Node, text string) (distro.FirstBoot, error) {
	parsed, err := parseConfig(node.Role, text)
	if node.Role == distro.Image {
		parsed = nil
	}
	n := &firstBoot{node, parsed}
	release := "v" + strings.Replace(n.Version.String(), "+", "%2B", 1)
	boot := distro.FirstBoot{
		Programs: distro.ReadPrograms(guest, "k3s.sh", "k3s.service"), JoinFiles: n.joinFiles, CriticalSettings: n.criticalSettings(),
		InstallFiles: distro.Files{"package-repository": cmp.Or(n.PackageRepository, releasesURL) + "/" + release + "/"},
	}
	if len(parsed) > 0 {
		boot.RevisionInputs = map[string]string{configAttribute: yamldoc.JSON(parsed)}
	}
	return boot, errors.Join(err, n.checkRegistration(), n.checkSite())
}

// nodeConfig holds the keys of k3s's configuration file. An agent knows only the first five.
type nodeConfig struct {
	Name        string   `json:"node-name"`
	IP          string   `json:"node-ip"`
	Interface   string   `json:"flannel-iface"`
	KubeletArgs []string `json:"kubelet-arg+"`
	Taints      []string `json:"node-taint+,omitempty"`

	AgentToken             string   `json:"agent-token,omitempty"`
	Names                  []string `json:"tls-san+,omitempty"`
	Port                   int      `json:"https-listen-port,omitempty"`
	PodCIDR                string   `json:"cluster-cidr,omitempty"`
	ServiceCIDR            string   `json:"service-cidr,omitempty"`
	MasqueradeIPv6         bool     `json:"flannel-ipv6-masq,omitempty"`
	Registry               string   `json:"system-default-registry,omitempty"`
	DisableCloudController bool     `json:"disable-cloud-controller,omitempty"`
	Disable                []string `json:"disable+,omitempty"`
}

// clusterConfig holds the keys that say which cluster a node starts or joins.
type clusterConfig struct {
	Token       string `json:"token"`
	Server      string `json:"server,omitempty"`
	ClusterInit bool   `json:"cluster-init,omitempty"`
}

func (n *firstBoot) joinFiles(c distro.Cluster) distro.Files {
	ours := nodeConfig{
		Name: "{{node-name}}", IP: n.NodeIP(), Interface: "{{interface}}",
		KubeletArgs: []string{"provider-id={{provider-id}}"}, Taints: distro.TaintStrings(n.AllTaints()),
	}
	if n.ExternalCloudProvider {
		ours.KubeletArgs = append(ours.KubeletArgs, "cloud-provider=external")
	}
	f := distro.Files{}
	join := clusterConfig{Server: "https://" + c.Endpoint, Token: pinnedToken(c, "node", c.AgentToken)}
	if n.Role == distro.ControlPlane {
		join.Token = pinnedToken(c, "server", c.Token)
		ours.AgentToken, ours.Names, ours.Port = c.AgentToken, c.APINames, c.APIPort
		ours.PodCIDR, ours.ServiceCIDR = n.Ranges()
		// Nothing outside the cluster has a route to the pods.
		ours.Registry, ours.MasqueradeIPv6 = n.ImageRepository, n.IPv6 != nil
		if n.ExternalCloudProvider {
			ours.DisableCloudController, ours.Disable = true, []string{"servicelb"}
		}
		f["init.yaml"] = yamldoc.Encode(clusterConfig{Token: c.Token, ClusterInit: true})
		f["pki/service.key"] = c.ServiceAccountKey
		f.AddKeyPair("pki/server-ca", c.CA)
		f.AddKeyPair("pki/client-ca", c.ClientCA)
		f.AddKeyPair("pki/request-header-ca", c.FrontProxyCA)
		f.AddKeyPair("pki/etcd/server-ca", c.EtcdCA)
		f.AddKeyPair("pki/etcd/peer-ca", c.EtcdPeerCA)
	}
	f["node.yaml"], f["join.yaml"] = yamldoc.Encode(ours), yamldoc.Encode(join)
	if len(n.Labels) > 0 {
		f["labels.yaml"] = yamldoc.Encode(map[string][]string{"node-label+": n.Labels})
	}
	if len(n.config) > 0 {
		f["own.yaml"] = yamldoc.Encode(n.config)
	}
	if n.APIVIP != "" {
		f["kube-vip.yaml"] = kubevip.DaemonSet(n.Node, c)
	}
	n.addRegistries(f)
	n.addOIDC(f)
	return f
}
