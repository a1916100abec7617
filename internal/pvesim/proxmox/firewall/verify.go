package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const namePattern = `[A-Za-z][A-Za-z0-9\-_]+`

var (
	aliasReference = regexp.MustCompile(`^(guest/|dc/)?(` + namePattern + `)$`)
	ipSetReference = regexp.MustCompile(`^\+(?:guest/|dc/|sdn/)?(` + namePattern + `)$`)
	guestInterface = regexp.MustCompile(`^net\d+$`)
)

// ruleCheck is what is wrong with a rule. A write is refused with the first problem; a read lists them all.
type ruleCheck struct {
	first   error
	errors  map[string]string
	version int // 4 or 6, where the rule implies one
}

func (r *ruleCheck) reportIf(wrong bool, field, format string, args ...any) {
	if !wrong || r.errors[field] != "" {
		return
	}
	if r.errors == nil {
		r.first, r.errors = reply.BadParam(field, format, args...), map[string]string{}
	}
	r.errors[field] = fmt.Sprintf(format, args...)
}

func (r *ruleCheck) implies(field string, version int) {
	if version != 0 {
		r.reportIf(r.version != 0 && r.version != version, field, "detected mixed ipv4/ipv6 addresses in rule")
		r.version = version
	}
}

func (s *State) checkRule(c *api.Call, rule param.Section) ruleCheck {
	var r ruleCheck
	kind, action, iface, macro := rule["type"], rule["action"], rule["iface"], rule["macro"]
	onVM, inGroup := c.Has("vmid"), c.Has("group")
	r.reportIf(onVM && kind == "forward", "type", "invalid rule type 'forward' for rule_env 'vm'")
	r.reportIf(inGroup && kind == "group", "type", "invalid rule type 'group' for rule_env 'group'")
	r.reportIf(kind == "forward" && action == "REJECT", "action", "cannot define REJECT rules on forward chain")
	r.reportIf(kind != "group" && !slices.Contains([]string{"ACCEPT", "DROP", "REJECT"}, action), "action", "unknown action '%s'", action)
	r.reportIf(inGroup && iface != "", "type", "parameter -i not allowed for this rule type")
	r.reportIf(onVM && iface != "" && !guestInterface.MatchString(iface), "iface", `value does not match the regex pattern 'net\d+'`)
	r.reportIf(macro != "" && macroName(macro) == "", "macro", "unknown macro '%s'", macro)
	r.checkProtocolFields(rule)
	for _, field := range []string{"source", "dest"} {
		s.checkRuleAddress(c, &r, field, rule[field])
	}
	return r
}

func (r *ruleCheck) checkProtocolFields(rule param.Section) {
	proto, icmpType := rule["proto"], rule["icmp-type"]
	r.implies("proto", map[string]int{"icmp": 4, "icmpv6": 6, "ipv6-icmp": 6}[proto])
	isICMP := r.version != 0 || proto == "1" || proto == "58"
	for _, field := range []string{"dport", "sport"} {
		if rule[field] != "" {
			r.reportIf(proto == "", "proto", "missing property - '%s' requires this property", field)
			r.reportIf(!slices.Contains(protocolsWithPorts, proto) && (!isICMP || field == "sport"), field, "protocol '%s' does not support ports", proto)
		}
	}
	if icmpType != "" {
		r.reportIf(!isICMP, "proto", "missing property - 'icmp-type' requires this property")
		r.reportIf(rule["dport"] != "", "icmp-type", "'icmp-type' cannot be specified together with 'dport'")
		r.reportIf(r.version != 0 && !slices.Contains(icmpTypes[r.version], icmpType), "icmp-type", "invalid icmp-type '%s' for proto '%s'", icmpType, proto)
	}
}

// checkRuleAddress finds an IP set or an alias in any scope, whichever the reference names, as Proxmox does.
func (s *State) checkRuleAddress(c *api.Call, r *ruleCheck, field, value string) {
	set, alias := ipSetReference.FindStringSubmatch(value), aliasReference.FindStringSubmatch(value)
	switch {
	case set != nil:
		found := slices.ContainsFunc(s.visibleFiles(c, ""), func(f *file) bool { return f.ipsets[set[1]] != nil })
		r.reportIf(!found && !slices.Contains(s.sdnSets(c), set[1]), field, "no such ipset '%s'", set[1])
	case strings.HasPrefix(value, "+"):
		r.reportIf(true, field, "invalid ipset name '%s'", value)
	case alias != nil:
		r.reportIf(s.findAlias(c, "", alias[2]) == nil, field, "no such alias '%s'", value)
		r.implies(field, param.Atoi(s.findAlias(c, alias[1], alias[2])["ipversion"]))
	case value != "":
		version, _ := addressListVersion(value)
		r.implies(field, version)
	}
}

// Proxmox knows more macros, and reads protocols and services from the host's /etc. These are the common ones.
var (
	macros = strings.Fields(`BGP Ceph DHCPfwd DHCPv6 DNS FTP GRE Git HTTP HTTPS IPIP IPsec LDAP LDAPS MDNS Mail MySQL NTP
		NeighborDiscovery OSPF OpenVPN Ping PostgreSQL RDP Rsync SMB SMTP SMTPS SNMP SSH Syslog TFTP Telnet Trcrt VNC Web`)
	protocolsWithPorts = strings.Fields("tcp 6 udp 17 dccp 33 sctp 132 udplite 136")
	otherProtocols     = strings.Fields("icmp 1 igmp 2 ipencap 4 ipv6 41 gre 47 esp 50 ah 51 icmpv6 ipv6-icmp 58 ospf 89 ipip 94 vrrp 112")
	serviceNames       = strings.Fields("ftp ssh telnet smtp domain bootps bootpc http www ntp snmp bgp ldap https nfs mysql postgresql")
	icmpTypes          = map[int][]string{
		4: strings.Fields(`any echo-reply echo-request destination-unreachable network-unreachable host-unreachable port-unreachable
			fragmentation-needed redirect router-advertisement router-solicitation time-exceeded parameter-problem`),
		6: strings.Fields(`echo-reply echo-request destination-unreachable port-unreachable packet-too-big time-exceeded parameter-problem
			redirect router-advertisement router-solicitation neighbor-advertisement neighbor-solicitation
			neighbour-advertisement neighbour-solicitation`),
	}
	portOrRange = regexp.MustCompile(`^(\d+)(?::(\d+))?$`)
)

// macroName is a macro's own spelling, or empty.
func macroName(name string) string {
	for _, macro := range macros {
		if strings.EqualFold(macro, name) {
			return macro
		}
	}
	return ""
}

func checkProtocol(name string) error {
	if name != "" && !slices.Contains(protocolsWithPorts, name) && !slices.Contains(otherProtocols, name) {
		return reply.Fail("unknown protocol '%s'", name)
	}
	return nil
}

func checkICMPType(name string) error {
	if !slices.Contains(icmpTypes[4], name) && !slices.Contains(icmpTypes[6], name) {
		return reply.Fail("invalid icmp-type value '%s'", name)
	}
	return nil
}

func commaList(list string) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	if strings.HasSuffix(list, ",") {
		return nil, reply.Fail("extraneous commas in list")
	}
	return strings.Split(list, ","), nil
}

func checkPorts(list string, takesICMP bool) error {
	items, err := commaList(list)
	numbers, icmp := 0, false
	for _, item := range items {
		m := portOrRange.FindStringSubmatch(item)
		switch {
		case m == nil && takesICMP && checkICMPType(item) == nil:
			icmp = true
		case m == nil && !slices.Contains(serviceNames, item):
			return reply.Fail("invalid port '%s'", item)
		case m == nil:
		case param.Atoi(m[1]) > 65535:
			return reply.Fail("invalid port '%s'", m[1])
		case param.Atoi(m[2]) > 65535:
			return reply.Fail("invalid port '%s'", m[2])
		case m[2] != "" && param.Atoi(m[1]) > param.Atoi(m[2]):
			return reply.Fail("backwards range '%s' not allowed, did you mean '%s:%s'?", item, m[2], m[1])
		default:
			numbers += 1 + reply.Bit(m[2] != "")
		}
	}
	switch {
	case icmp && numbers > 0:
		return reply.Fail("ICMP ports not allowed in port range")
	case numbers > 15:
		return reply.Fail("too many entries in port list (> 15 numbers)")
	}
	return err
}

func checkAddressList(list string) error {
	if strings.HasPrefix(list, "+") || aliasReference.MatchString(list) {
		return nil
	}
	_, err := addressListVersion(list)
	return err
}

func addressListVersion(list string) (int, error) {
	items, err := commaList(list)
	version := 0
	for _, item := range items {
		first, err := firstAddress(item)
		if err != nil {
			return 0, reply.Fail("invalid IP address: %v", err)
		}
		if version != 0 && version != ipVersion(first) {
			return 0, reply.Fail("detected mixed ipv4/ipv6 addresses in address list '%s'", list)
		}
		version = ipVersion(first)
	}
	if len(items) > 1 && strings.Contains(list, "-") {
		return 0, reply.Fail("you can't use a range in a list")
	}
	return version, err
}

func ipVersion(address netip.Addr) int { return 4 + 2*reply.Bit(address.Is6()) }

// firstAddress reads an address, a range, or a network without host bits.
func firstAddress(item string) (netip.Addr, error) {
	if prefix, err := netip.ParsePrefix(item); err == nil {
		if prefix != prefix.Masked() {
			bits := strings.NewReplacer(" ", "", "[", "", "]", "").Replace(fmt.Sprintf("%08b", prefix.Addr().AsSlice()))
			return netip.Addr{}, reply.Fail("Invalid prefix %s/%d", bits, prefix.Bits())
		}
		return prefix.Addr(), nil
	}
	start, end, isRange := strings.Cut(item, "-")
	from, err := netip.ParseAddr(start)
	to := from
	if err == nil && isRange {
		to, err = netip.ParseAddr(end)
	}
	switch {
	case err != nil || from.Is4() != to.Is4():
		return from, reply.Fail("Invalid IP address %s", item)
	case to.Less(from):
		return from, reply.Fail("Begin address is greater than End address %s - %s", from, to)
	}
	return from, nil
}

// networkEntry is an IP set's or an alias's address as the file holds it: as written, less a full-length prefix.
func networkEntry(text string) (entry string, version int, err error) {
	start, length, isNetwork := strings.Cut(text, "/")
	address, err := netip.ParseAddr(start)
	if err == nil && isNetwork {
		_, err = netip.ParsePrefix(text)
	}
	if err != nil {
		return "", 0, reply.Fail("value does not look like a valid IP address or CIDR network")
	}
	if length == strconv.Itoa(address.BitLen()) {
		text = start
	}
	return text, ipVersion(address), nil
}

func checkNetwork(text string) error {
	_, _, err := networkEntry(text)
	return err
}

func checkNetworkOrAlias(text string) error {
	if aliasReference.MatchString(text) {
		return nil
	}
	return checkNetwork(text)
}
