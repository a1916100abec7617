package k3s

import (
	"slices"
	"strings"
)

var (
	// ownedKeys are the keys that decide which cluster a node belongs to, or that have an argument.
	ownedKeys = []string{
		"token", "token-file", "agent-token", "agent-token-file", "server", "cluster-init", "cluster-reset", "datastore-endpoint",
		"data-dir", "node-name", "with-node-id", "cluster-cidr", "service-cidr",
	}
	// listKeys are the lists that we add to. With a + after the key, k3s appends instead of replacing.
	listKeys = []string{"kubelet-arg", "node-label", "node-taint", "tls-san", "disable"}
)

// The keys that only `k3s server` has. They are listed, and not the agent's, so that a key of a
// later release is let through.
var (
	serverKeys = []string{
		"disable", "disable-agent", "disable-apiserver", "disable-cloud-controller", "disable-controller-manager", "disable-etcd",
		"disable-helm-controller", "disable-kube-proxy", "disable-network-policy", "disable-scheduler",
		"default-local-storage-path", "egress-selector-mode", "embedded-registry", "flannel-backend", "flannel-external-ip", "flannel-ipv6-masq",
		"helm-job-image", "https-listen-port", "kine-tls", "kube-apiserver-arg", "kube-scheduler-arg", "service-node-port-range",
		"servicelb-namespace", "system-default-registry",
	}
	serverKeyPrefixes = []string{
		"advertise-", "apiserver-", "cluster-", "datastore-", "etcd-", "kube-cloud-controller-", "kube-controller-",
		"secrets-encryption", "supervisor-", "tls-san", "write-kubeconfig",
	}
)

// isServerOnly is true of a key that would stop an agent. A server skips a key that it does not know, but
// an agent exits. An empty list does no harm, since it becomes no flag.
func isServerOnly(key string, value any) bool {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return false
	}
	return slices.Contains(serverKeys, key) || slices.ContainsFunc(serverKeyPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func isKnownKey(key string) bool {
	return criticalDefaults[key] != "" || slices.Contains(ownedKeys, key) || slices.Contains(listKeys, key)
}
