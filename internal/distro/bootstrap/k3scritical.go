package bootstrap

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// k3sCriticalDefaults holds the settings that k3s compares when a server joins (its CriticalControlArgs),
// except for those that follow from a node's other arguments.
var k3sCriticalDefaults = map[string]string{
	"cluster-domain": "cluster.local", "egress-selector-mode": "agent", "flannel-backend": "vxlan", "secrets-encryption-provider": "aescbc",
	"disable-helm-controller": "false", "disable-network-policy": "false", "embedded-registry": "false",
	"flannel-external-ip": "false", "flannel-ipv6-masq": "false", "secrets-encryption": "false", "supervisor-metrics": "false",
}

// k3sCritical gives an unset setting k3s's default, so that writing a default out is no change.
func (n *node) k3sCritical() map[string]string {
	if n.Distribution != K3s || n.Role != ControlPlane {
		return nil
	}
	dns := netip.MustParsePrefix(n.ServiceCIDR).Addr()
	for range 10 {
		dns = dns.Next()
	}
	settings := map[string]string{
		"cluster-cidr": n.PodCIDR, "service-cidr": n.ServiceCIDR, "cluster-dns": dns.String(),
		"disable-cloud-controller": strconv.FormatBool(n.ExternalCloudProvider),
	}
	maps.Copy(settings, k3sCriticalDefaults)
	for key := range settings {
		values := n.k3sValues(key)
		if len(values) == 0 {
			continue
		}
		settings[key] = strings.Join(values, ",")
		if on, err := strconv.ParseBool(settings[key]); err == nil {
			settings[key] = strconv.FormatBool(on)
		}
	}
	settings["disable=servicelb"] = strconv.FormatBool(n.ExternalCloudProvider || slices.Contains(n.k3sValues("disable"), "servicelb"))
	return settings
}

// k3sItems returns what k3s_config gives a key, with or without a +: one value, or a list's items.
func (n *node) k3sItems(key string) (texts []string) {
	for _, value := range []any{n.k3sPatch[key], n.k3sPatch[key+"+"]} {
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

// k3sValues is k3sItems, each split at its commas, as k3s does.
func (n *node) k3sValues(key string) (values []string) {
	for _, item := range n.k3sItems(key) {
		for part := range strings.SplitSeq(item, ",") {
			values = append(values, strings.TrimSpace(part))
		}
	}
	return values
}
