// Package routing checks a node's second, routed network, and renders the routing that sends
// replies back by it.
package routing

import (
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
)

// Interface is the second NIC, as the node's network configuration and Talos both name it.
const Interface = "eth1"

// Spec is what the user wrote.
type Spec struct {
	CIDR, Gateway, APIVIP string
	IngressPool           []string
}

// Network is a Spec that was checked. The routing covers the whole subnet, so the pool is not
// here, and changes without touching a node.
type Network struct {
	Subnet  netip.Prefix
	Gateway netip.Addr
	// VIP is the zero value on a node that never holds it.
	VIP netip.Addr
}

// Parse points its errors at the attributes under `external`.
func Parse(spec Spec) (Network, error) {
	subnet, err := addressing.ParseNetwork(strings.TrimSpace(spec.CIDR))
	if err == nil && (subnet.Bits() < 8 || subnet.Bits() > 30 || !subnet.Addr().IsGlobalUnicast()) {
		err = fmt.Errorf("%s is not a routed network of /8 to /30", subnet)
	}
	if err != nil {
		return Network{}, problem.At("external.cidr", "The external subnet is not valid", "%w.", err)
	}
	n := Network{Subnet: subnet}
	var gatewayErr, vipErr error
	n.Gateway, gatewayErr = n.parseHost("external.gateway", spec.Gateway)
	if spec.APIVIP != "" {
		if n.VIP, vipErr = n.parseHost("external.api_vip", spec.APIVIP); vipErr == nil && n.VIP == n.Gateway {
			vipErr = problem.At("external.api_vip", "The API address is the gateway's", "Choose an address of %s that nothing uses.", subnet)
		}
	}
	errs := []error{gatewayErr, vipErr}
	for i, text := range spec.IngressPool {
		errs = append(errs, n.checkPool(fmt.Sprintf("external.ingress_pool[%d]", i), text))
	}
	return n, errors.Join(errs...)
}

func (n Network) parseHost(attribute, text string) (netip.Addr, error) {
	address, _ := netip.ParseAddr(strings.TrimSpace(text))
	if all := addressing.RangeOf(n.Subnet); !n.Subnet.Contains(address) || address == all.From || address == all.To {
		return netip.Addr{}, problem.At(attribute, "The address is not a host of the external subnet",
			"%.60q is not one of %s to %s. Give one of those, with no prefix length.", text, all.From.Next(), all.To.Prev())
	}
	return address, nil
}

func (n Network) checkPool(attribute, text string) error {
	pool, err := addressing.ParseRange(text)
	switch {
	case err != nil:
		return problem.At(attribute, "The ingress pool is not valid", "%w.", err)
	case !n.Subnet.Contains(pool.From) || !n.Subnet.Contains(pool.To):
		return problem.At(attribute, "The ingress pool is outside the external subnet", "Keep %s within %s.", pool, n.Subnet)
	case pool.Contains(n.VIP):
		return problem.At(attribute, "The API address is inside the ingress pool",
			"A Service could be given %s. Move external.api_vip out of %s, or narrow the pool.", n.VIP, pool)
	case pool.Contains(n.Gateway):
		return problem.At(attribute, "The gateway is inside the ingress pool", "A Service could be given %s. Narrow %s.", n.Gateway, pool)
	}
	return nil
}

// CheckNoOverlap refuses a subnet that shares addresses with a network in CIDR form. Other texts pass.
func (n Network) CheckNoOverlap(attribute, cidr string) error {
	if other, err := netip.ParsePrefix(cidr); err == nil && other.Overlaps(n.Subnet) {
		return problem.At("external.cidr", "The external subnet overlaps another network", "%s shares addresses with %s, %s. Move one of them.", n.Subnet, attribute, cidr)
	}
	return nil
}

// WithoutVIP is the network as a worker sees it.
func (n Network) WithoutVIP() Network { return Network{Subnet: n.Subnet, Gateway: n.Gateway} }

var (
	//go:embed guest/routing.sh
	routing string
	//go:embed guest/install.sh
	install string
)

// Script is a POSIX shell script that needs ip and nft. With the argument `watch` it stays, and
// puts back what goes missing. Only parsed addresses reach it.
func (n Network) Script() string {
	vip := ""
	if n.VIP.IsValid() {
		vip = n.VIP.String()
	}
	return strings.NewReplacer("@NIC@", Interface, "@SUBNET@", n.Subnet.String(), "@GATEWAY@", n.Gateway.String(), "@VIP@", vip).Replace(routing)
}

// InstallScript is a script for cloud-init that makes Script a systemd service.
func (n Network) InstallScript() string {
	return strings.Replace(install, "@ROUTING@\n", n.Script(), 1)
}
