package pvesim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const firewallNamePattern = `[A-Za-z][A-Za-z0-9\-_]+`

var (
	aliasReference = regexp.MustCompile(`^(guest/|dc/)?(` + firewallNamePattern + `)$`)
	ipSetReference = regexp.MustCompile(`^\+(?:guest/|dc/|sdn/)?(` + firewallNamePattern + `)$`)
	guestInterface = regexp.MustCompile(`^net\d+$`)
)

// ruleCheck is what is wrong with a rule. A write is refused with the first problem; a read lists them all.
type ruleCheck struct {
	first   error
	errors  map[string]string
	version int // 4 or 6, where the rule implies one
}

func (r *ruleCheck) refuseIf(wrong bool, field, format string, args ...any) {
	if !wrong || r.errors[field] != "" {
		return
	}
	if r.errors == nil {
		r.first, r.errors = badParam(field, format, args...), map[string]string{}
	}
	r.errors[field] = fmt.Sprintf(format, args...)
}

func (r *ruleCheck) implies(field string, version int) {
	if version != 0 {
		r.refuseIf(r.version != 0 && r.version != version, field, "detected mixed ipv4/ipv6 addresses in rule")
		r.version = version
	}
}

func (c *call) checkRule(rule config) ruleCheck {
	var r ruleCheck
	kind, action, iface, macro := rule["type"], rule["action"], rule["iface"], rule["macro"]
	onVM, inGroup := c.has("vmid"), c.has("group")
	r.refuseIf(onVM && kind == "forward", "type", "invalid rule type 'forward' for rule_env 'vm'")
	r.refuseIf(inGroup && kind == "group", "type", "invalid rule type 'group' for rule_env 'group'")
	r.refuseIf(kind == "forward" && action == "REJECT", "action", "cannot define REJECT rules on forward chain")
	r.refuseIf(kind != "group" && !slices.Contains([]string{"ACCEPT", "DROP", "REJECT"}, action), "action", "unknown action '%s'", action)
	r.refuseIf(inGroup && iface != "", "type", "parameter -i not allowed for this rule type")
	r.refuseIf(onVM && iface != "" && !guestInterface.MatchString(iface), "iface", `value does not match the regex pattern 'net\d+'`)
	r.refuseIf(macro != "" && firewallMacro(macro) == "", "macro", "unknown macro '%s'", macro)
	r.checkProtocolFields(rule)
	for _, field := range []string{"source", "dest"} {
		c.checkRuleAddress(&r, field, rule[field])
	}
	return r
}

func (r *ruleCheck) checkProtocolFields(rule config) {
	proto, icmpType := rule["proto"], rule["icmp-type"]
	r.implies("proto", map[string]int{"icmp": 4, "icmpv6": 6, "ipv6-icmp": 6}[proto])
	isICMP := r.version != 0 || proto == "1" || proto == "58"
	for _, field := range []string{"dport", "sport"} {
		if rule[field] != "" {
			r.refuseIf(proto == "", "proto", "missing property - '%s' requires this property", field)
			r.refuseIf(!slices.Contains(protocolsWithPorts, proto) && (!isICMP || field == "sport"), field, "protocol '%s' does not support ports", proto)
		}
	}
	if icmpType != "" {
		r.refuseIf(!isICMP, "proto", "missing property - 'icmp-type' requires this property")
		r.refuseIf(rule["dport"] != "", "icmp-type", "'icmp-type' cannot be specified together with 'dport'")
		r.refuseIf(r.version != 0 && !slices.Contains(icmpTypes[r.version], icmpType), "icmp-type", "invalid icmp-type '%s' for proto '%s'", icmpType, proto)
	}
}

// checkRuleAddress finds an IP set or an alias in any scope, whichever the reference names, as Proxmox does.
func (c *call) checkRuleAddress(r *ruleCheck, field, value string) {
	set, alias := ipSetReference.FindStringSubmatch(value), aliasReference.FindStringSubmatch(value)
	switch {
	case set != nil:
		found := slices.ContainsFunc(c.visibleFirewalls(""), func(f *firewallFile) bool { return f.ipsets[set[1]] != nil })
		r.refuseIf(!found, field, "no such ipset '%s'", set[1])
	case strings.HasPrefix(value, "+"):
		r.refuseIf(true, field, "invalid ipset name '%s'", value)
	case alias != nil:
		r.refuseIf(c.findAlias("", alias[2]) == nil, field, "no such alias '%s'", value)
		r.implies(field, atoi(c.findAlias(alias[1], alias[2])["ipversion"]))
	case value != "":
		version, _ := addressListVersion(value)
		r.implies(field, version)
	}
}
