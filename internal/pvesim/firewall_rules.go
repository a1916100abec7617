package pvesim

import (
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/param"
)

var firewallRuleFields = param.Set{
	"type":   param.Enum("in", "out", "forward", "group"),
	"action": firewallName.MaxLength(20),
	"macro":  param.String.MaxLength(128),
	"iface":  param.Match(`(?i)[a-z][a-z0-9_]{1,20}([:.]\d+)?`).MaxLength(20),
	"source": param.String.Format(checkAddressList).MaxLength(512),
	"dest":   param.String.Format(checkAddressList).MaxLength(512),
	"proto":  param.String.Format(checkProtocol),
	"sport":  param.String.Format(func(list string) error { return checkPorts(list, false) }),
	"dport":  param.String.Format(func(list string) error { return checkPorts(list, true) }),
	"enable": param.Int.Min(0), "log": firewallLogLevel, "comment": param.String,
	"icmp-type": param.String.Format(checkICMPType),
}

func firewallRuleRoutes(path string, may firewallAccess) []route {
	guard := param.Set{"digest": firewallDigestParam}
	return []route{
		{"GET " + path, nil, may.audit, listFirewallRules},
		{"POST " + path, firewallRuleFields.With(guard, param.Set{
			"type": firewallRuleFields["type"].Required(), "action": firewallRuleFields["action"].Required(), "pos": param.Int.Min(0),
		}), may.modify, createFirewallRule},
		{"GET " + path + "/{pos}", nil, may.audit, readFirewallRule},
		{"PUT " + path + "/{pos}", firewallRuleFields.With(guard, param.Set{
			"moveto": param.Int.Min(0), "delete": param.ConfigID.List(),
		}), may.modify, updateFirewallRule},
		{"DELETE " + path + "/{pos}", guard, may.modify, deleteFirewallRule},
	}
}

// firewallRules is the list that the call's path names.
func (c *call) firewallRules() (*[]config, error) {
	if !c.has("group") {
		return &c.firewall().rules, nil
	}
	if group := c.firewall().groups[c.text("group")]; group != nil {
		return &group.entries, nil
	}
	return nil, fail("no such security group '%s'", c.text("group"))
}

// describeRules checks each rule again, as the IP set or alias that it names may have changed or gone.
func (c *call) describeRules(rules []config) ([]object, string) {
	read, problems := cloneEntries(rules), make([]ruleCheck, len(rules))
	for i, rule := range read {
		if problems[i] = c.checkRule(rule); problems[i].version != 0 {
			rule["ipversion"] = strconv.Itoa(problems[i].version)
		}
	}
	list := firewallList(read)
	for i, o := range list {
		if o["pos"] = i; problems[i].errors != nil {
			o["errors"] = problems[i].errors
		}
	}
	return list, firewallDigest(read...)
}

func listFirewallRules(c *call) (any, error) {
	rules, err := c.firewallRules()
	if err != nil {
		return nil, err
	}
	list, _ := c.describeRules(*rules)
	return list, nil
}

// rulesAtPosition is the list, once the call's digest and position fit it.
func (c *call) rulesAtPosition() (*[]config, error) {
	rules, err := c.firewallRules()
	if err != nil {
		return nil, err
	}
	_, sum := c.describeRules(*rules)
	if err = checkUnmodified(c.text("digest"), sum); err == nil && c.number("pos") >= len(*rules) {
		err = fail("no rule at position %s", c.text("pos"))
	}
	return rules, err
}

func readFirewallRule(c *call) (any, error) {
	rules, err := c.rulesAtPosition()
	if err != nil {
		return nil, err
	}
	list, _ := c.describeRules(*rules)
	rule := list[c.number("pos")]
	rule["pos"] = c.text("pos") // the path's text, where the list has a number
	return rule, nil
}

// createFirewallRule takes pos and digest and ignores both.
func createFirewallRule(c *call) (any, error) {
	rules, err := c.firewallRules()
	if err != nil {
		return nil, err
	}
	rule, err := c.editRule(config{"enable": "0"})
	if err == nil {
		*rules = slices.Insert(*rules, 0, rule)
	}
	return nil, err
}

func updateFirewallRule(c *call) (any, error) {
	rules, err := c.rulesAtPosition()
	if err != nil {
		return nil, err
	}
	from := c.number("pos")
	rule := (*rules)[from]
	if to := c.numberOr("moveto", from); to != from {
		// The rule goes before the one that was at moveto.
		to = min(to, len(*rules)) - bit(to > from)
		*rules = slices.Insert(slices.Delete(*rules, from, from+1), to, rule)
		return nil, nil
	}
	if rule, err = c.editRule(rule); err == nil {
		(*rules)[from] = rule
	}
	return nil, err
}

func deleteFirewallRule(c *call) (any, error) {
	rules, err := c.rulesAtPosition()
	if err == nil {
		*rules = slices.Delete(*rules, c.number("pos"), c.number("pos")+1)
	}
	return nil, err
}

// editRule returns the rule with the call's changes, as it will be read back from the file.
func (c *call) editRule(before config) (config, error) {
	rule := maps.Clone(before)
	maps.Copy(rule, c.given(firewallRuleFields))
	maps.DeleteFunc(rule, func(_, value string) bool { return value == "-" })
	for _, key := range c.list("delete") {
		if key == "type" || key == "action" {
			return nil, badParam("delete", "unable to delete required property '%s'", key)
		}
		if _, known := firewallRuleFields[key]; !known && key != "pos" && key != "digest" {
			return nil, badParam("delete", "no such property ('%s')", key)
		}
		delete(rule, key)
	}
	if err := c.checkRule(rule).first; err != nil {
		return nil, err
	}
	rule["enable"] = strconv.Itoa(bit(rule["enable"] != "0"))
	rule["macro"] = firewallMacro(rule["macro"])
	if c.has("group") {
		delete(rule, "iface")
	}
	if rule["type"] == "group" {
		rule = config{"type": "group", "action": rule["action"], "enable": rule["enable"], "iface": rule["iface"], "comment": rule["comment"]}
	}
	return withoutBlanks(rule), nil
}
