package kube

import (
	"slices"
	"strings"
)

// kubeletLabels are the labels of Kubernetes' own domains that a kubelet may set, beside two prefixes.
var kubeletLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	"beta.kubernetes.io/instance-type", "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
}

// NodeMayLabel tells whether a node may give itself a label. The kubelet's flags and the
// NodeRestriction admission plugin have the same rule.
func NodeMayLabel(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return !prefixed || !under("kubernetes.io") && !under("k8s.io") ||
		under("node.kubernetes.io") || under("kubelet.kubernetes.io") || slices.Contains(kubeletLabels, key)
}
