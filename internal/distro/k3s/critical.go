package k3s

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/distro"
)

// criticalDefaults holds the settings that k3s compares when a server joins (its CriticalControlArgs),
// except for those that follow from a node's other arguments.
var criticalDefaults = map[string]string{
	"cluster-domain": "cluster.local", "egress-selector-mode": "agent", "flannel-backend": "vxlan", "secrets-encryption-provider": "aescbc",
	"disable-helm-controller": "false", "disable-network-policy": "false", "embedded-registry": "false",
	"flannel-external-ip": "false", "flannel-ipv6-masq": "false", "secrets-encryption": "false", "supervisor-metrics": "false",
}

// CriticalSettings gives an unset setting k3s's default, so that writing a default out is no change.
func (n *firstBoot) CriticalSettings() map[string]string {
	if n.Role != distro.ControlPlane {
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
	maps.Copy(settings, criticalDefaults)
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
