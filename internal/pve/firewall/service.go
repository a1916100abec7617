package firewall

import (
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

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
	if name, ok := protocolNumbers[string(rule.Protocol)]; ok {
		return name
	}
	return string(rule.Protocol)
}

// servicesOf returns the ports that a rule lists. One that cannot be read has no ports.
func servicesOf(rule proxmox.FirewallRule) []service {
	var services []service
	for item := range strings.SplitSeq(string(rule.Port), ",") {
		if number, ok := portNames[item]; ok {
			item = number
		}
		s, _ := parseService(protocolOf(rule), item, ":")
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
