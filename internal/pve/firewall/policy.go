// Package firewall compares the firewall that a node should have with the one that its VM has.
// It sends no request.
package firewall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// MaxRules bounds a node's rules, each of which is a request and a write to the cluster's file system.
const MaxRules = 256

// The ports that the provider itself may need.
const (
	kubernetesPort = 6443
	etcdPort       = 2379
)

var presets = map[string]struct {
	port int
	// public ones are open unless narrowed.
	public bool
}{
	"kubernetes_api": {port: kubernetesPort}, "talos_api": {port: 50000}, "etcd": {port: etcdPort},
	"http": {80, true}, "https": {443, true},
}

// Config is the `firewall` attribute.
type Config struct {
	ClusterCIDRs []string
	Presets      map[string][]string
	Rules        map[string]UserRule
}

// UserRule is one of the user's own rules. Without sources it is open to all.
type UserRule struct {
	Protocol, Port string
	Sources        []string
}

// Policy is what a Config asks for. A nil Policy wants no firewall and manages no port.
type Policy struct {
	rules   []proxmox.FirewallRule
	managed []service
	// references are the sources that name an IP set or an alias.
	references []Reference
}

// Compile checks a configuration and turns it into one rule for each port and source: Proxmox takes
// neither ranges nor both families in a list, and an edit then leaves the other sources' rules alone.
func (c Config) Compile() (*Policy, error) {
	p := &Policy{}
	p.accept("icmp", service{protocol: "icmp"}, "")
	p.accept("icmp", service{protocol: "ipv6-icmp"}, "")
	errs := []error{p.acceptFrom("firewall.cluster_cidrs", "cluster", service{}, c.ClusterCIDRs)}
	for _, name := range slices.Sorted(maps.Keys(c.Presets)) {
		attribute := fmt.Sprintf("firewall.presets[%q]", name)
		preset, ok := presets[name]
		if !ok {
			errs = append(errs, problem.At(attribute, "Unknown firewall preset",
				"The presets are %q. Open any other port in rules.", slices.Sorted(maps.Keys(presets))))
			continue
		}
		errs = append(errs, p.manage(attribute, name, service{"tcp", preset.port, preset.port}, c.Presets[name], preset.public))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Rules)) {
		attribute, rule := fmt.Sprintf("firewall.rules[%q]", name), c.Rules[name]
		s, ok := parseService(cmp.Or(rule.Protocol, "tcp"), rule.Port, "-")
		if !ok {
			errs = append(errs, problem.At(attribute+".port", "Invalid port",
				"%.40q is neither a port from 1 to 65535 nor a rising range of them. Write it as \"22\" or \"30000-32767\".", rule.Port))
			continue
		}
		errs = append(errs, p.manage(attribute+".sources", name, s, rule.Sources, true))
	}
	if len(p.rules) > MaxRules {
		errs = append(errs, problem.At("firewall", "Too many firewall rules",
			"Each source of each port is a rule, and a node may have %d. Merge sources into wider CIDRs or ranges.", MaxRules))
	}
	return p, errors.Join(errs...)
}

func (p *Policy) manage(attribute, name string, s service, sources []string, public bool) error {
	p.managed = append(p.managed, s)
	if len(sources) == 0 && public {
		p.accept(name, s, "")
	}
	return p.acceptFrom(attribute, name, s, sources)
}

func (p *Policy) acceptFrom(attribute, name string, s service, sources []string) error {
	for _, text := range sources {
		if reference, ok := parseReference(attribute, text); ok {
			p.references = append(p.references, reference)
			p.accept(name, s, reference.String())
			continue
		}
		r, err := addressing.ParseRange(text)
		if err != nil {
			return problem.At(attribute, "Invalid firewall source", "%w. A source may also be an IP set, as in +dc/admins, or an alias, as in dc/office.", err)
		}
		p.accept(name, s, formatRange(r))
	}
	return nil
}

// accept adds a rule, unless there is one like it or the limit has been passed.
func (p *Policy) accept(name string, s service, source string) {
	rule := proxmox.FirewallRule{
		Type: "in", Action: "ACCEPT", Enabled: true,
		Protocol: proxmox.Text(s.protocol), Port: proxmox.Text(s.ports()), Source: proxmox.Text(source), Comment: proxmox.Text(mark + name),
	}
	alike := func(other proxmox.FirewallRule) bool {
		other.Comment = rule.Comment
		return other == rule
	}
	if len(p.rules) <= MaxRules && !slices.ContainsFunc(p.rules, alike) {
		p.rules = append(p.rules, rule)
	}
}

func formatRange(r addressing.Range) string {
	if r.From == r.To {
		return r.From.String()
	}
	return r.String()
}

// Admits reports whether the policy lets an address reach a TCP port. Port 0 stands for every port.
// An IP set or an alias is trusted to hold the address.
func (p *Policy) Admits(source netip.Addr, port int) bool {
	return slices.ContainsFunc(p.rules, func(rule proxmox.FirewallRule) bool {
		from, err := addressing.ParseRange(string(rule.Source))
		return overlaps(rule, service{"tcp", port, port}) && (rule.Source == "" || IsReference(string(rule.Source)) || err == nil && from.Contains(source))
	})
}

// service is a protocol and a range of its ports.
type service struct {
	protocol string
	from, to int
}

// Proxmox also takes /etc/protocols' numbers, /etc/services' names and its own macros. These are
// the ones that stand for a preset's port, or for SSH.
var (
	protocolNumbers = map[string]string{"6": "tcp", "17": "udp", "132": "sctp"}
	portNames       = map[string]string{"ssh": "22", "http": "80", "www": "80", "https": "443"}
	macroPorts      = map[proxmox.Text]proxmox.Text{"SSH": "22", "HTTP": "80", "HTTPS": "443", "Web": "80,443"}
)

// parseService reads a port or a range. A range is written with Proxmox's colon or with the separator.
func parseService(protocol, ports, separator string) (service, bool) {
	first, last, isRange := strings.Cut(strings.Replace(ports, separator, ":", 1), ":")
	if !isRange {
		last = first
	}
	from, fromErr := strconv.ParseUint(first, 10, 16)
	to, toErr := strconv.ParseUint(last, 10, 16)
	return service{protocol, int(from), int(to)}, fromErr == nil && toErr == nil && from > 0 && from <= to
}

func (s service) ports() string {
	switch s.from {
	case 0:
		return ""
	case s.to:
		return strconv.Itoa(s.from)
	}
	return strconv.Itoa(s.from) + ":" + strconv.Itoa(s.to)
}

func (s service) String() string { return s.protocol + "/" + s.ports() }

func protocolOf(rule proxmox.FirewallRule) string {
	return cmp.Or(protocolNumbers[string(rule.Protocol)], string(rule.Protocol))
}

// servicesOf returns the ports that a rule lists. One that cannot be read has no ports.
func servicesOf(rule proxmox.FirewallRule) []service {
	var services []service
	for item := range strings.SplitSeq(string(rule.Port), ",") {
		s, _ := parseService(protocolOf(rule), cmp.Or(portNames[item], item), ":")
		services = append(services, s)
	}
	return services
}

// overlaps reports whether an inbound rule is known to match some of a service's traffic.
func overlaps(rule proxmox.FirewallRule, s service) bool {
	if ports, ok := macroPorts[rule.Macro]; ok {
		rule.Protocol, rule.Port, rule.Macro = "tcp", ports, ""
	}
	if rule.Type != "in" || rule.Macro != "" || rule.Protocol != "" && protocolOf(rule) != s.protocol {
		return false
	}
	return rule.Port == "" || slices.ContainsFunc(servicesOf(rule), func(o service) bool { return o.from <= s.to && s.from <= o.to })
}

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
