package k3s

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// config is the user's part of k3s's configuration file.
type config map[string]any

// items returns what a key holds, with or without a +: one value, or a list's items.
func (c config) items(key string) (texts []string) {
	for _, value := range []any{c[key], c[key+"+"]} {
		items, isList := value.([]any)
		if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			if item != nil {
				texts = append(texts, strings.TrimSpace(fmt.Sprint(item)))
			}
		}
	}
	return texts
}

// values splits each item at its commas, as k3s does.
func (c config) values(key string) (values []string) {
	for _, item := range c.items(key) {
		for part := range strings.SplitSeq(item, ",") {
			values = append(values, strings.TrimSpace(part))
		}
	}
	return values
}

// splitArgument reads an item of a key such as kubelet-arg. A name that ends in + or - adds to what k3s gives the flag.
func splitArgument(argument string) (name, value string) {
	name, value, _ = strings.Cut(argument, "=")
	return strings.Trim(name, "+-"), value
}

// parseConfig returns what it could read, with any error.
func parseConfig(role, text string) (config, error) {
	documents, err := yamldoc.Parse(configAttribute, text)
	if len(documents) == 0 {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, problem.At(configAttribute, "The configuration holds several YAML documents", "k3s reads one. Merge them.")
	}
	var errs []error
	parsed := config{}
	for _, key := range slices.Sorted(maps.Keys(documents[0])) {
		value, plainKey := documents[0][key], strings.TrimSuffix(key, "+")
		switch meant := strings.ReplaceAll(plainKey, "_", "-"); {
		case meant != plainKey && isKnownKey(meant):
			errs = append(errs, problem.At(configAttribute, "A key is misspelt", "k3s has no %s. It spells that key %s.", plainKey, meant))
		case slices.Contains(ownedKeys, plainKey):
			errs = append(errs, problem.At(configAttribute, "A key cannot be set", "%s follows from the other arguments, the secrets or the node. Remove it.", plainKey))
		case role == distro.Worker && isServerOnly(plainKey, value):
			errs = append(errs, problem.At(configAttribute, "A worker cannot take a server's key",
				"k3s's agent would refuse to start with %s. Give it to the control planes alone.", plainKey))
		}
		if slices.Contains(listKeys, plainKey) {
			key = plainKey + "+"
		}
		if value != nil {
			parsed[key] = yamldoc.Merge(parsed[key], value)
		}
	}
	return parsed, errors.Join(errs...)
}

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

// checkRegistration refuses the labels and taints of k3s_config with which the kubelet would not start.
func (n *firstBoot) checkRegistration() error {
	if slices.Contains(n.config.values("disable-agent"), "true") {
		return nil
	}
	var errs []error
	refuse := func(key, why string) {
		if why != "" {
			errs = append(errs, problem.At(configAttribute, "The kubelet would refuse to start", "%s %s.", key, why))
		}
	}
	for _, label := range n.config.values("node-label") {
		refuse("node-label", kube.InvalidLabelsReason(label))
	}
	// k3s adds these to ours, and the kubelet takes no taint twice.
	ours := n.AllTaints()
	if n.Unknown.Has("schedulable") {
		ours = n.Taints
	}
	refuse("node-taint", kube.InvalidTaintsReason(strings.Join(append(distro.TaintStrings(ours), n.config.values("node-taint")...), ",")))
	for _, argument := range n.config.items("kubelet-arg") {
		refuse("kubelet-arg", kube.InvalidKubeletFlagReason(splitArgument(argument)))
	}
	return errors.Join(errs...)
}

// criticalDefaults holds the settings that k3s compares when a server joins (its CriticalControlArgs),
// except for those that follow from a node's other arguments.
var criticalDefaults = map[string]string{
	"cluster-domain": "cluster.local", "egress-selector-mode": "agent", "flannel-backend": "vxlan", "secrets-encryption-provider": "aescbc",
	"disable-helm-controller": "false", "disable-network-policy": "false", "embedded-registry": "false",
	"flannel-external-ip": "false", "flannel-ipv6-masq": "false", "secrets-encryption": "false", "supervisor-metrics": "false",
}

// dnsAddresses has the tenth address of each of the Services' ranges. It is nil while one is unknown or refused.
func dnsAddresses(ranges string) (addresses []string) {
	for text := range strings.SplitSeq(ranges, ",") {
		services, err := netip.ParsePrefix(text)
		if err != nil {
			return nil
		}
		address := services.Addr()
		for range 10 {
			address = address.Next()
		}
		addresses = append(addresses, address.String())
	}
	return addresses
}

// criticalSettings gives an unset setting k3s's default, so that writing a default out is no change.
func (n *firstBoot) criticalSettings() map[string]string {
	pods, services := n.Ranges()
	dns := dnsAddresses(services)
	if n.Role != distro.ControlPlane || dns == nil {
		return nil
	}
	settings := map[string]string{
		"cluster-cidr": pods, "service-cidr": services, "cluster-dns": strings.Join(dns, ","),
		"disable-cloud-controller": strconv.FormatBool(n.ExternalCloudProvider),
	}
	maps.Copy(settings, criticalDefaults)
	settings["flannel-ipv6-masq"] = strconv.FormatBool(n.IPv6 != nil)
	for key := range settings {
		values := n.config.values(key)
		if len(values) == 0 {
			continue
		}
		settings[key] = strings.Join(values, ",")
		if on, err := strconv.ParseBool(settings[key]); err == nil {
			settings[key] = strconv.FormatBool(on)
		}
	}
	settings["disable=servicelb"] = strconv.FormatBool(n.ExternalCloudProvider || slices.Contains(n.config.values("disable"), "servicelb"))
	return settings
}
