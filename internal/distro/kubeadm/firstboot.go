package kubeadm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"maps"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/kubevip"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// certificateLife is ten years. A control plane holds the CA's key, so a shorter life for the
// certificates beside it would protect nothing, and stop the cluster when it ends.
const certificateLife = "87600h"

//go:embed guest
var guest embed.FS

// AdjustNode changes nothing: kubeadm uses every setting.
func (Distribution) AdjustNode(*distro.Node) error { return nil }

type firstBoot struct {
	distro.Node
	// patches are the user's documents, by kind.
	patches map[string]document
}

func (Distribution) FirstBoot(ctx context.Context, node distro.Node, config string) (distro.FirstBoot, error) {
	patches, err := parsePatches(node.Role, config)
	n := &firstBoot{node, patches}
	boot := distro.FirstBoot{
		Programs: distro.ReadPrograms(guest,
			"kubeadm-attempt.sh", "kubeadm-install.sh", "kubeadm-node.sh", "kubeadm-registries.sh", "kubeadm-repository.sh", "kubeadm-join-newer.sh", "containerd.toml"),
		InstallFiles: distro.Files{
			"package-repository": fmt.Sprintf("%s/core:/stable:/v1.%d/deb/", cmp.Or(n.PackageRepository, packagesURL), n.Version.Minor),
			"image-repository":   n.imageRepository(), "kube-vip-image": kubevip.Image(node),
		},
		JoinFiles: n.joinFiles, RevisionInputs: map[string]string{},
	}
	maps.Copy(boot.InstallFiles, registryFiles(node.Registries))
	for kind, patch := range patches {
		if len(patch) > 0 {
			boot.RevisionInputs[configAttribute+"."+kind] = yamldoc.JSON(patch)
		}
	}
	return boot, errors.Join(err, checkDocuments(ctx, patches, node.Version.Minor), n.checkOIDC())
}

// patched writes one of our documents with the user's patch applied.
func (n *firstBoot) patched(kind string, ours document) string {
	ours["kind"], ours["apiVersion"] = kind, patchableKinds[kind].apiVersion
	return "---\n" + yamldoc.Encode(ours, n.patches[kind])
}

func (n *firstBoot) registration() document {
	type argument struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	arguments := []argument{{"node-ip", n.NodeIP()}, {"provider-id", "{{provider-id}}"}}
	if n.ExternalCloudProvider {
		arguments = append(arguments, argument{"cloud-provider", "external"})
	}
	if len(n.Labels) > 0 {
		arguments = append(arguments, argument{"node-labels", strings.Join(n.Labels, ",")})
	}
	return document{
		"name": "{{node-name}}", "criSocket": "unix:///var/run/containerd/containerd.sock",
		"kubeletExtraArgs": arguments, "taints": n.AllTaints(),
	}
}

func (n *firstBoot) joinFiles(c distro.Cluster) distro.Files {
	join := document{
		"nodeRegistration": n.registration(),
		"discovery": document{"bootstrapToken": document{
			"apiServerEndpoint": c.Endpoint, "token": c.Token,
			"caCertHashes": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(c.CAChain[0].RawSubjectPublicKeyInfo))},
		}},
	}
	if n.Role == distro.Worker {
		return distro.Files{"join.yaml": n.patched("JoinConfiguration", join)}
	}
	local := document{"advertiseAddress": "{{node-ip}}", "bindPort": c.APIPort}
	join["controlPlane"] = document{"localAPIEndpoint": local}
	f := distro.Files{"join.yaml": n.patched("JoinConfiguration", join), "init.yaml": n.initConfig(c, local), "pki/sa.key": c.ServiceAccountKey, "pki/sa.pub": c.ServiceAccountPublicKey}
	f.AddKeyPair("pki/ca", c.CA)
	f.AddKeyPair("pki/front-proxy-ca", c.FrontProxyCA)
	f.AddKeyPair("pki/etcd/ca", c.EtcdCA)
	if n.APIVIP != "" {
		f["kube-vip.yaml"] = kubevip.StaticPod(n.Node, c)
	}
	if n.OIDC != nil && n.OIDC.CACertificate != "" {
		f[oidcCAFile] = n.OIDC.CACertificate
	}
	if n.Schedulable {
		f["schedulable"] = "true"
	}
	return f
}

func (n *firstBoot) initConfig(c distro.Cluster, local document) string {
	pods, services := n.Ranges()
	return n.patched("InitConfiguration", document{
		// Without an expiry the token stays, and so does its signature on cluster-info.
		"bootstrapTokens":  []document{{"token": c.Token, "ttl": "0s"}},
		"localAPIEndpoint": local,
		"nodeRegistration": n.registration(),
	}) + n.patched("ClusterConfiguration", document{
		"clusterName":               c.Cluster,
		"kubernetesVersion":         "v" + n.Version.String(),
		"controlPlaneEndpoint":      c.Endpoint,
		"imageRepository":           n.imageRepository(),
		"certificateValidityPeriod": certificateLife,
		"networking":                document{"podSubnet": pods, "serviceSubnet": services},
		"apiServer":                 n.apiServer(c),
	}) + n.patched("KubeletConfiguration", document{"cgroupDriver": "systemd"}) +
		n.patched("KubeProxyConfiguration", document{})
}

func (n *firstBoot) imageRepository() string { return cmp.Or(n.ImageRepository, defaultRegistry) }
