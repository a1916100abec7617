package bootstrap

import (
	"errors"
	"fmt"
	"net/netip"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
)

// parseExternal follows parseNetworks. An external VIP becomes the node's APIVIP.
func (n *node) parseExternal() error {
	if n.External == nil {
		return nil
	}
	network, err := routing.Parse(*n.External)
	switch {
	case err != nil:
		return err
	case network.VIP.IsValid() && n.APIVIP != "":
		return problem.At("external.api_vip", "The API address is set on two networks", "Keep either api_vip or external.api_vip.")
	case n.Distribution == Custom && cloudinit.IsTalosOrIgnition(n.userData):
		return problem.At("external", "The routing would have no effect",
			"It is a script for cloud-init, and user_data is for Talos or Ignition. Remove external, and route the network in that configuration.")
	}
	if n.Distribution != Custom {
		err = errors.Join(network.Apart("pod_cidr", n.PodCIDR), network.Apart("service_cidr", n.ServiceCIDR))
		if vip, _ := netip.ParseAddr(n.APIVIP); network.Subnet.Contains(vip) {
			return problem.At("api_vip", "The API address is on the external network", "It would be announced on the first NIC. Move it to external.api_vip.")
		}
	}
	if n.Role == Worker {
		network = network.WithoutVIP()
	}
	if n.Role != Image {
		n.external = &network
	}
	if n.hasExternalVIP() {
		n.APIVIP = network.VIP.String()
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

func (n *node) vipInterface() string {
	if n.hasExternalVIP() {
		return routing.Interface
	}
	return "{{interface}}"
}

// externalMeaning is part of the revision, so its form never changes.
func (n *node) externalMeaning() string {
	if n.external == nil {
		return ""
	}
	meaning := fmt.Sprintf("%s via %s", n.external.Subnet, n.external.Gateway)
	if n.hasExternalVIP() {
		meaning += " vip " + n.external.VIP.String()
	}
	return meaning
}
