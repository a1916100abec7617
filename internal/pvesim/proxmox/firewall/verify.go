package firewall

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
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

func (s *State) checkRule(c *api.Call, rule conf.Section) ruleCheck {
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

func (r *ruleCheck) checkProtocolFields(rule conf.Section) {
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
		r.reportIf(!found, field, "no such ipset '%s'", set[1])
	case strings.HasPrefix(value, "+"):
		r.reportIf(true, field, "invalid ipset name '%s'", value)
	case alias != nil:
		r.reportIf(s.findAlias(c, "", alias[2]) == nil, field, "no such alias '%s'", value)
		r.implies(field, conf.Atoi(s.findAlias(c, alias[1], alias[2])["ipversion"]))
	case value != "":
		version, _ := addressListVersion(value)
		r.implies(field, version)
	}
}
