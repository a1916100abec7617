package bootstrap

import (
	"slices"
	"strings"
)

// The keys that only `k3s server` has. They are listed, and not the agent's, so that a key of a
// later release is let through.
var (
	k3sServerKeys = []string{
		"disable", "disable-agent", "disable-apiserver", "disable-cloud-controller", "disable-controller-manager", "disable-etcd",
		"disable-helm-controller", "disable-kube-proxy", "disable-network-policy", "disable-scheduler",
		"default-local-storage-path", "egress-selector-mode", "embedded-registry", "flannel-backend", "flannel-external-ip", "flannel-ipv6-masq",
		"helm-job-image", "https-listen-port", "kine-tls", "kube-apiserver-arg", "kube-scheduler-arg", "service-node-port-range",
		"servicelb-namespace", "system-default-registry",
	}
	k3sServerPrefixes = []string{
		"advertise-", "apiserver-", "cluster-", "datastore-", "etcd-", "kube-cloud-controller-", "kube-controller-",
		"secrets-encryption", "supervisor-", "tls-san", "write-kubeconfig",
	}
)

// stopsAnAgent is true of a server's key. A server skips a key that it does not know, and an agent
// exits. An empty list becomes no flag.
func stopsAnAgent(key string, value any) bool {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return false
	}
	return slices.Contains(k3sServerKeys, key) || slices.ContainsFunc(k3sServerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
