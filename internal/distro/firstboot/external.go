package firstboot

import (
	"errors"
	"fmt"
	"net/netip"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/routing"
)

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

// externalRevisionInput is part of the revision, so its form never changes.
func (n *node) externalRevisionInput() string {
	if n.external == nil {
		return ""
	}
	text := fmt.Sprintf("%s via %s", n.external.Subnet, n.external.Gateway)
	if n.hasExternalVIP() {
		text += " vip " + n.external.VIP.String()
	}
	return text
}
