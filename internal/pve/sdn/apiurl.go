package sdn

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// Exits are the hosts through which a network's traffic leaves.
type Exits struct {
	Hosts []string
	// Primary carries all of it, if there is one.
	Primary string
}

// apiUnreachableOn reports whether guests cannot reach a host's API. On the host by which they leave, their packets
// are still in the zone's VRF, where pveproxy does not listen. Any other host sees them on its uplink.
func (e Exits) apiUnreachableOn(host string) bool {
	return host == e.Primary || e.Primary == "" && slices.Contains(e.Hosts, host)
}

// APIAccess is where a network's guests reach the Proxmox API.
type APIAccess struct {
	URL string
	// UnreachableHosts names the hosts that need net.ipv4.tcp_l3mdev_accept, when there is no other to turn to.
	UnreachableHosts []string
	// ByAddress is true if URL has an address that was chosen here, which a public certificate would not name.
	ByAddress bool
}

// FindAPI returns the provider's own endpoint if guests reach that, and otherwise another host's. It keeps to
// the current URL while that will do, so that a host's reboot changes no plan.
func (e Exits) FindAPI(ctx context.Context, api *proxmox.Client, current string) (APIAccess, error) {
	status, err := api.ClusterStatus(ctx)
	if err != nil {
		return APIAccess{}, err
	}
	endpoint, err := url.Parse(api.APIURL())
	if err != nil {
		return APIAccess{}, err
	}
	search := apiSearch{exits: e, endpoint: endpoint, hosts: status.Hosts}
	search.resolve = func(name string) []string {
		addresses, _ := net.DefaultResolver.LookupHost(ctx, name) // Behind an HTTP proxy, no name may resolve.
		return addresses
	}
	search.addressesOf = func(host string) []string {
		addresses, _ := api.HostAddresses(ctx, host) // Its name and its address in the cluster are still compared.
		return addresses
	}
	return search.choose(current), nil
}

type apiSearch struct {
	exits                Exits
	endpoint             *url.URL
	hosts                []proxmox.HostStatus
	resolve, addressesOf func(string) []string
}

func (s apiSearch) choose(current string) APIAccess {
	var hidden, others []proxmox.HostStatus
	for _, host := range s.hosts {
		if s.exits.apiUnreachableOn(host.Name) {
			hidden = append(hidden, host)
		} else if host.IP != "" {
			others = append(others, host)
		}
	}
	access := APIAccess{URL: s.endpoint.String()}
	if !s.endpointIsAmong(hidden) {
		return access
	}
	if len(others) == 0 {
		for _, host := range hidden {
			access.UnreachableHosts = append(access.UnreachableHosts, host.Name)
		}
		return access
	}
	for _, host := range others {
		if current == apiURL(host.IP) || s.nameLikeEndpoint(host) != "" && current == s.urlLikeEndpoint(host) {
			return APIAccess{URL: current, ByAddress: current == apiURL(host.IP)}
		}
	}
	best := slices.MinFunc(others, func(a, b proxmox.HostStatus) int { return s.rank(a) - s.rank(b) })
	if name := s.nameLikeEndpoint(best); name != "" && len(s.resolve(name)) > 0 {
		return APIAccess{URL: s.urlLikeEndpoint(best)}
	}
	return APIAccess{URL: apiURL(best.IP), ByAddress: true}
}

// rank prefers a host that is up, then one that will not become the way out when the primary fails.
func (s apiSearch) rank(host proxmox.HostStatus) int {
	switch {
	case !host.Online:
		return 2
	case slices.Contains(s.exits.Hosts, host.Name):
		return 1
	}
	return 0
}

// endpointIsAmong takes a loopback endpoint for any host, since no guest reaches it.
func (s apiSearch) endpointIsAmong(hosts []proxmox.HostStatus) bool {
	if slices.ContainsFunc(hosts, s.endpointIsNamedFor) {
		return true
	}
	dialled := s.resolve(s.endpoint.Hostname())
	isLoopback := func(text string) bool { address, _ := netip.ParseAddr(text); return address.IsLoopback() }
	isDialled := func(address string) bool { return slices.Contains(dialled, address) }
	return slices.ContainsFunc(hosts, func(host proxmox.HostStatus) bool {
		return slices.ContainsFunc(dialled, isLoopback) || isDialled(host.IP) || host.Online && slices.ContainsFunc(s.addressesOf(host.Name), isDialled)
	})
}

func (s apiSearch) endpointIsNamedFor(host proxmox.HostStatus) bool {
	label, _, _ := strings.Cut(s.endpoint.Hostname(), ".")
	return strings.EqualFold(label, host.Name)
}

// nameLikeEndpoint is pve2.example.com for the endpoint pve1.example.com, and "" if that is no host's name.
func (s apiSearch) nameLikeEndpoint(host proxmox.HostStatus) string {
	_, domain, qualified := strings.Cut(s.endpoint.Hostname(), ".")
	if !qualified || !slices.ContainsFunc(s.hosts, s.endpointIsNamedFor) {
		return ""
	}
	return host.Name + "." + domain
}

func (s apiSearch) urlLikeEndpoint(host proxmox.HostStatus) string {
	return apiURL(s.nameLikeEndpoint(host))
}

func apiURL(host string) string { return "https://" + net.JoinHostPort(host, "8006") + "/api2/json" }
