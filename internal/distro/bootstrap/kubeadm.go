package bootstrap

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

const (
	kubeadmAPI = "kubeadm.k8s.io/v1beta4"
	// certificateLife is ten years. A control plane holds the CA's key, so a shorter life for the
	// certificates beside it would protect nothing, and stop the cluster when it ends.
	certificateLife = "87600h"
)

// kubeadmKinds are the documents that a user may patch, with the fields that are not theirs to set.
var kubeadmKinds = map[string]struct {
	apiVersion string
	owned      []string
}{
	"InitConfiguration": {kubeadmAPI, []string{"bootstrapTokens", "nodeRegistration.name"}},
	"JoinConfiguration": {kubeadmAPI, []string{"discovery.bootstrapToken.token", "nodeRegistration.name"}},
	"ClusterConfiguration": {kubeadmAPI, []string{
		"kubernetesVersion", "controlPlaneEndpoint", "imageRepository", "certificatesDir", "etcd.external", "etcd.local.dataDir",
		"networking.podSubnet", "networking.serviceSubnet",
	}},
	"KubeletConfiguration":   {"kubelet.config.k8s.io/v1beta1", []string{"cgroupDriver"}},
	"KubeProxyConfiguration": {"kubeproxy.config.k8s.io/v1alpha1", nil},
}

func (n *node) parseKubeadmConfig() error {
	const attribute = "kubeadm_config"
	patches, err := parseDocuments(attribute, n.KubeadmConfig)
	errs := []error{err}
	n.kubeadmPatches = map[string]document{}
	for _, patch := range patches {
		name, _ := patch["kind"].(string)
		kind, known := kubeadmKinds[name]
		if !known || n.kubeadmPatches[name] != nil {
			errs = append(errs, problem.At(attribute, "A document's kind is missing, unknown or repeated",
				"Give at most one each of InitConfiguration, JoinConfiguration, ClusterConfiguration, KubeletConfiguration and KubeProxyConfiguration, with `---` between them."))
			continue
		}
		if version, given := patch["apiVersion"]; given && version != kind.apiVersion {
			errs = append(errs, problem.At(attribute, "A document is for another API version", "Write %s for %s.", name, kind.apiVersion))
		}
		for _, path := range kind.owned {
			if sets(patch, path) {
				errs = append(errs, problem.At(attribute, "A field cannot be patched", "%s's %s follows from the other arguments, the secrets or the node. Remove it.", name, path))
			}
		}
		delete(patch, "kind")
		delete(patch, "apiVersion")
		n.kubeadmPatches[name] = patch
	}
	if n.Role == Worker { // It takes the rest from the cluster.
		delete(n.kubeadmPatches["JoinConfiguration"], "controlPlane")
		n.kubeadmPatches = map[string]document{"JoinConfiguration": n.kubeadmPatches["JoinConfiguration"]}
	}
	return errors.Join(errs...)
}

func (n *node) kubeadmDocument(kind string, ours document) string {
	ours["kind"], ours["apiVersion"] = kind, kubeadmKinds[kind].apiVersion
	return "---\n" + toYAML(ours, n.kubeadmPatches[kind])
}

func (n *node) kubeadmRegistration() document {
	type argument struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	arguments := []argument{{"node-ip", "{{node-ip}}"}, {"provider-id", "{{provider-id}}"}}
	if n.ExternalCloudProvider {
		arguments = append(arguments, argument{"cloud-provider", "external"})
	}
	if len(n.Labels) > 0 {
		arguments = append(arguments, argument{"node-labels", strings.Join(n.labelList(), ",")})
	}
	return document{
		"name": "{{node-name}}", "criSocket": "unix:///var/run/containerd/containerd.sock",
		"kubeletExtraArgs": arguments, "taints": n.allTaints(),
	}
}

func (n *node) kubeadmFiles(c cluster) files {
	join := document{
		"nodeRegistration": n.kubeadmRegistration(),
		"discovery": document{"bootstrapToken": document{
			"apiServerEndpoint": c.Endpoint, "token": c.Token,
			"caCertHashes": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(c.chain[0].RawSubjectPublicKeyInfo))},
		}},
	}
	if n.Role == Worker {
		return files{"join.yaml": n.kubeadmDocument("JoinConfiguration", join)}
	}
	local := document{"advertiseAddress": "{{node-ip}}", "bindPort": c.listenPort}
	join["controlPlane"] = document{"localAPIEndpoint": local}
	f := files{"join.yaml": n.kubeadmDocument("JoinConfiguration", join), "init.yaml": n.kubeadmInit(c, local), "pki/sa.key": c.ServiceAccountKey, "pki/sa.pub": c.serviceAccountPublic}
	f.addPair("pki/ca", c.CA)
	f.addPair("pki/front-proxy-ca", c.FrontProxyCA)
	f.addPair("pki/etcd/ca", c.EtcdCA)
	if n.APIVIP != "" {
		f["kube-vip.yaml"] = n.kubeVIPPod(c)
	}
	if n.Schedulable {
		f["schedulable"] = "true"
	}
	return f
}

func (n *node) kubeadmInit(c cluster, local document) string {
	return n.kubeadmDocument("InitConfiguration", document{
		// Without an expiry the token stays, and so does its signature on cluster-info.
		"bootstrapTokens":  []document{{"token": c.Token, "ttl": "0s"}},
		"localAPIEndpoint": local,
		"nodeRegistration": n.kubeadmRegistration(),
	}) + n.kubeadmDocument("ClusterConfiguration", document{
		"clusterName":               c.Cluster,
		"kubernetesVersion":         n.KubernetesVersion,
		"controlPlaneEndpoint":      c.Endpoint,
		"imageRepository":           n.kubeadmImages(),
		"certificateValidityPeriod": certificateLife,
		"networking":                document{"podSubnet": n.PodCIDR, "serviceSubnet": n.ServiceCIDR},
		"apiServer":                 document{"certSANs": c.names},
	}) + n.kubeadmDocument("KubeletConfiguration", document{"cgroupDriver": "systemd"}) +
		n.kubeadmDocument("KubeProxyConfiguration", document{})
}

func (n *node) kubeadmImages() string { return cmp.Or(n.ImageRepository, "registry.k8s.io") }
