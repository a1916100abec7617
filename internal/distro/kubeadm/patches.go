package kubeadm

import (
	"errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

type document = yamldoc.Document

const apiVersion = "kubeadm.k8s.io/v1beta4"

// patchableKinds are the documents that a user may patch, with the fields that are not theirs to set.
var patchableKinds = map[string]struct {
	apiVersion string
	owned      []string
}{
	"InitConfiguration": {apiVersion, []string{"bootstrapTokens", "nodeRegistration.name"}},
	"JoinConfiguration": {apiVersion, []string{"discovery.bootstrapToken.token", "nodeRegistration.name"}},
	"ClusterConfiguration": {apiVersion, []string{
		"kubernetesVersion", "controlPlaneEndpoint", "imageRepository", "certificatesDir", "etcd.external", "etcd.local.dataDir",
		"networking.podSubnet", "networking.serviceSubnet",
	}},
	"KubeletConfiguration":   {"kubelet.config.k8s.io/v1beta1", []string{"cgroupDriver"}},
	"KubeProxyConfiguration": {"kubeproxy.config.k8s.io/v1alpha1", nil},
}

// parsePatches returns the documents that the role uses, by kind. It returns what it could read with any error.
func parsePatches(role, text string) (map[string]document, error) {
	patches, err := yamldoc.Parse(configAttribute, text)
	errs := []error{err}
	byKind := map[string]document{}
	for _, patch := range patches {
		name, _ := patch["kind"].(string)
		kind, known := patchableKinds[name]
		if !known || byKind[name] != nil {
			errs = append(errs, problem.At(configAttribute, "A document's kind is missing, unknown or repeated",
				"Give at most one each of InitConfiguration, JoinConfiguration, ClusterConfiguration, KubeletConfiguration and KubeProxyConfiguration, with `---` between them."))
			continue
		}
		if version, given := patch["apiVersion"]; given && version != kind.apiVersion {
			errs = append(errs, problem.At(configAttribute, "A document is for another API version", "Write %s for %s.", name, kind.apiVersion))
		}
		for _, path := range kind.owned {
			if yamldoc.Sets(patch, path) {
				errs = append(errs, problem.At(configAttribute, "A field cannot be patched", "%s's %s follows from the other arguments, the secrets or the node. Remove it.", name, path))
			}
		}
		delete(patch, "kind")
		delete(patch, "apiVersion")
		byKind[name] = patch
	}
	switch role {
	case distro.Image:
		byKind = nil
	case distro.Worker: // It takes the rest from the cluster.
		delete(byKind["JoinConfiguration"], "controlPlane")
		byKind = map[string]document{"JoinConfiguration": byKind["JoinConfiguration"]}
	}
	return byKind, errors.Join(errs...)
}
