package firewall

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"terraform-provider-pve/internal/base/problem"
)

// Access is how the provider itself uses a control plane.
type Access struct {
	Kubernetes, Etcd bool
	// Server is the URL of the Kubernetes API, or empty while it is not known.
	Server string
}

// WarnOfLockout warns when the policy admits none of the addresses that this machine may come from.
// It is no error: behind NAT, a tunnel or a load balancer the node sees another.
func (p *Policy) WarnOfLockout(ctx context.Context, node string, access Access) {
	if !access.Kubernetes && !access.Etcd {
		return
	}
	sources := localAddresses(access.Server)
	warn := func(preset, what, loss string, port int) {
		if !slices.ContainsFunc(sources, func(source netip.Addr) bool { return p.Admits(source, port) }) {
			problem.Warn(ctx, problem.At("firewall.presets", "The firewall of "+node+" may lock the provider out of "+what,
				"No rule lets this machine, at %v, reach tcp/%d. Without that it cannot %s. Add its address to presets.%s. "+
					"Behind NAT, a tunnel or a load balancer the node sees another address: if that one is listed, all is well.", sources, port, loss, preset))
		}
	}
	if access.Kubernetes {
		warn("kubernetes_api", "Kubernetes", "drain, roll or retire nodes", kubernetesPort)
	}
	if access.Etcd {
		warn("etcd", "etcd", "check the quorum or remove a member", etcdPort)
	}
}

// localAddresses returns the source of the route to a server that is given by address and port, and
// otherwise every address of this machine.
func localAddresses(server string) []netip.Addr {
	if u, err := url.Parse(server); err == nil {
		if source, ok := routeSource(u.Host); ok {
			return []netip.Addr{source}
		}
	}
	var addresses []netip.Addr
	all, _ := net.InterfaceAddrs() // Without any, the warning is given.
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

// routeSource sends nothing: connecting a UDP socket only looks up the route.
func routeSource(hostAndPort string) (netip.Addr, bool) {
	server, err := netip.ParseAddrPort(hostAndPort)
	if err != nil {
		return netip.Addr{}, false
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return netip.Addr{}, false
	}
	defer func() { _ = conn.Close() }()
	local, err := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr(), err == nil
}
