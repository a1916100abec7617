package firstboot

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/routing"
)

func (n *node) parseNetworks() error {
	// Each node takes a /24 of the pods' network.
	pods, podErr := n.parseRange("pod_cidr", cmp.Or(n.spec.PodCIDR, DefaultPodCIDR), 8, 24)
	services, serviceErr := n.parseRange("service_cidr", cmp.Or(n.spec.ServiceCIDR, DefaultServiceCIDR), 12, 28)
	if pods.IsValid() {
		n.PodCIDR = pods.String()
	}
	if services.IsValid() {
		n.ServiceCIDR = services.String()
	}
	var overlapErr error
	if pods.Overlaps(services) {
		overlapErr = problem.At("pod_cidr", "The pods' and the services' networks overlap", "%s and %s share addresses. Move pod_cidr or service_cidr.", pods, services)
	}
	return errors.Join(podErr, serviceErr, overlapErr, n.parseVIP(pods, services), n.parseIPv6())
}

// parseRange returns the zero prefix, which holds no address, for a network that is unknown or not valid.
func (n *node) parseRange(attribute, text string, widest, narrowest int) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() < widest || prefix.Bits() > narrowest {
		return netip.Prefix{}, problem.At(attribute, "The network is not valid", "Give one IPv4 network in CIDR form, from /%d to /%d.", widest, narrowest)
	}
	return n.requireNetworkAddress(attribute, prefix)
}

func (n *node) requireNetworkAddress(attribute string, prefix netip.Prefix) (netip.Prefix, error) {
	switch {
	case prefix != prefix.Masked():
		return netip.Prefix{}, problem.At(attribute, "The network is not valid", "%s is an address within a network. Write %s.", prefix, prefix.Masked())
	case n.Unknown.Has(attribute):
		return netip.Prefix{}, nil
	}
	return prefix, nil
}

func (n *node) parseVIP(ranges ...netip.Prefix) error {
	if n.APIVIP == "" {
		return nil
	}
	vip, err := netip.ParseAddr(strings.TrimSpace(n.APIVIP))
	if err != nil || !vip.Is4() {
		return problem.At("api_vip", "The API address is not valid", `Give a free IPv4 address of the nodes' network without a prefix length, such as "10.0.0.10".`)
	}
	for _, inner := range ranges {
		if inner.Contains(vip) {
			return problem.At("api_vip", "The API address is inside a network of the cluster",
				"The nodes' network must lie outside %s. Set pod_cidr and service_cidr to ranges that you do not use.", inner)
		}
	}
	n.APIVIP = vip.String()
	return nil
}

func (n *node) checkNTP() error {
	var errs []error
	for i, server := range n.spec.NTP {
		address, err := netip.ParseAddr(server)
		isName := validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(server, "."))) == nil
		if !isName && (err != nil || address.Zone() != "") {
			errs = append(errs, problem.At(fmt.Sprintf("ntp[%d]", i), "The time server is not valid", "Give one host name or address in each item, with no options."))
		}
	}
	return errors.Join(errs...)
}

// parseExternal follows parseNetworks. An external VIP becomes the node's APIVIP.
func (n *node) parseExternal() error {
	if n.spec.External == nil {
		return nil
	}
	network, err := routing.Parse(*n.spec.External)
	switch {
	case err != nil:
		return err
	case network.VIP.IsValid() && n.APIVIP != "":
		return problem.At("external.api_vip", "The API address is set on two networks", "Keep either api_vip or external.api_vip.")
	case n.isCustom() && cloudinit.IsTalosOrIgnition(n.userData):
		return problem.At("external", "The routing would have no effect",
			"It is a script for cloud-init, and user_data is for Talos or Ignition. Remove external, and route the network in that configuration.")
	}
	if !n.isCustom() {
		err = errors.Join(network.CheckNoOverlap("pod_cidr", n.PodCIDR), network.CheckNoOverlap("service_cidr", n.ServiceCIDR))
		if vip, _ := netip.ParseAddr(n.APIVIP); network.Subnet.Contains(vip) {
			return problem.At("api_vip", "The API address is on the external network", "It would be announced on the first NIC. Move it to external.api_vip.")
		}
	}
	if n.Role == distro.Worker {
		network = network.WithoutVIP()
	}
	if n.Role != distro.Image {
		n.external = &network
	}
	if n.hasExternalVIP() {
		n.APIVIP, n.VIPInterface = network.VIP.String(), routing.Interface
	}
	return err
}

func (n *node) hasExternalVIP() bool { return n.external != nil && n.external.VIP.IsValid() }

func (n *node) vipAttribute() string {
	if n.hasExternalVIP() {
		return "external.api_vip"
	}
	return "api_vip"
}
