package firstboot

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
)

func (n *node) parseIPv6() error {
	if n.spec.IPv6 == nil {
		return nil
	}
	// Each node takes a /64, and Kubernetes hands out at most 2^16 of those, and 2^20 addresses of Services.
	pods, podErr := n.parseIPv6Range("ipv6.pod_cidr", n.spec.IPv6.PodCIDR, DefaultIPv6PodCIDR, 48, 64)
	services, serviceErr := n.parseIPv6Range("ipv6.service_cidr", n.spec.IPv6.ServiceCIDR, DefaultIPv6ServiceCIDR, 108, 124)
	n.IPv6 = &distro.IPv6{}
	if pods.IsValid() {
		n.IPv6.PodCIDR = pods.String()
	}
	if services.IsValid() {
		n.IPv6.ServiceCIDR = services.String()
	}
	if pods.Overlaps(services) {
		return problem.At("ipv6.pod_cidr", "The pods' and the services' networks overlap", "%s and %s share addresses. Move ipv6.pod_cidr or ipv6.service_cidr.", pods, services)
	}
	return errors.Join(podErr, serviceErr)
}

// parseIPv6Range returns the zero prefix for a network that is unknown or not valid.
func (n *node) parseIPv6Range(attribute, text, byDefault string, widest, narrowest int) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(cmp.Or(text, byDefault)))
	address := prefix.Addr()
	if err != nil || !address.Is6() || address.Is4In6() || !address.IsGlobalUnicast() || prefix.Bits() < widest || prefix.Bits() > narrowest {
		return netip.Prefix{}, problem.At(attribute, "The network is not valid",
			"Give one global or unique local IPv6 network in CIDR form, from /%d to /%d, such as %q.", widest, narrowest, byDefault)
	}
	return n.requireNetworkAddress(attribute, prefix)
}

// ipv6Input is part of the revision. Only a control plane has the ranges.
func (n *node) ipv6Input() string {
	if n.IPv6 == nil {
		return ""
	}
	return strings.TrimSpace("dual-stack " + n.IPv6.PodCIDR + " " + n.IPv6.ServiceCIDR)
}
