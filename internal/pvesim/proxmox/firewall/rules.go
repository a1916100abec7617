package firewall

import (
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// ruleAPI serves the rules of a firewall file or a security group.
type ruleAPI struct{ Firewall *State }

var ruleFields = param.Set{
	"type":   param.Enum("in", "out", "forward", "group"),
	"action": nameParam.MaxLength(20),
	"macro":  param.String.MaxLength(128),
	"iface":  param.Match(`(?i)[a-z][a-z0-9_]{1,20}([:.]\d+)?`).MaxLength(20),
	"source": param.String.Format(checkAddressList).MaxLength(512),
	"dest":   param.String.Format(checkAddressList).MaxLength(512),
	"proto":  param.String.Format(checkProtocol),
	"sport":  param.String.Format(func(list string) error { return checkPorts(list, false) }),
	"dport":  param.String.Format(func(list string) error { return checkPorts(list, true) }),
	"enable": param.Int.Min(0), "log": logLevel, "comment": param.String,
	"icmp-type": param.String.Format(checkICMPType),
}

func (s *ruleAPI) routes(path string, may permissions) []api.Route {
	guard := param.Set{"digest": digestParam}
	return []api.Route{
		api.On("GET "+path, nil, may.audit, s.listRules),
		api.On("POST "+path, ruleFields.With(guard, param.Set{
			"type": ruleFields["type"].Required(), "action": ruleFields["action"].Required(), "pos": param.Int.Min(0),
		}), may.modify, s.createRule),
		api.On("GET "+path+"/{pos}", nil, may.audit, s.readRule),
		api.On("PUT "+path+"/{pos}", ruleFields.With(guard, param.Set{
			"moveto": param.Int.Min(0), "delete": param.ConfigID.List(),
		}), may.modify, s.updateRule),
		api.On("DELETE "+path+"/{pos}", guard, may.modify, s.deleteRule),
	}
}

// rulesOfCall is the list that the call's path names.
func (s *ruleAPI) rulesOfCall(c *api.Call) (*[]conf.Section, error) {
	if !c.Has("group") {
		return &s.Firewall.fileOfCall(c).rules, nil
	}
	if group := s.Firewall.fileOfCall(c).groups[c.Text("group")]; group != nil {
		return &group.entries, nil
	}
	return nil, reply.Fail("no such security group '%s'", c.Text("group"))
}

// describeRules checks each rule again, as the IP set or alias that it names may have changed or gone.
func (s *ruleAPI) describeRules(c *api.Call, rules []conf.Section) ([]reply.Object, string) {
	read, problems := cloneEntries(rules), make([]ruleCheck, len(rules))
	for i, rule := range read {
		if problems[i] = s.Firewall.checkRule(c, rule); problems[i].version != 0 {
			rule["ipversion"] = strconv.Itoa(problems[i].version)
		}
	}
	list := withDigest(read)
	for i, o := range list {
		if o["pos"] = i; problems[i].errors != nil {
			o["errors"] = problems[i].errors
		}
	}
	return list, digest(read...)
}

func (s *ruleAPI) listRules(c *api.Call) (any, error) {
	rules, err := s.rulesOfCall(c)
	if err != nil {
		return nil, err
	}
	list, _ := s.describeRules(c, *rules)
	return list, nil
}

// rulesAtPosition is the list, once the call's digest and position fit it.
func (s *ruleAPI) rulesAtPosition(c *api.Call) (*[]conf.Section, error) {
	rules, err := s.rulesOfCall(c)
	if err != nil {
		return nil, err
	}
	_, sum := s.describeRules(c, *rules)
	if err = conf.CheckUnmodified(c.Text("digest"), sum); err == nil && c.Number("pos") >= len(*rules) {
		err = reply.Fail("no rule at position %s", c.Text("pos"))
	}
	return rules, err
}

func (s *ruleAPI) readRule(c *api.Call) (any, error) {
	rules, err := s.rulesAtPosition(c)
	if err != nil {
		return nil, err
	}
	list, _ := s.describeRules(c, *rules)
	rule := list[c.Number("pos")]
	rule["pos"] = c.Text("pos") // the path's text, where the list has a number
	return rule, nil
}

// createRule takes pos and digest and ignores both.
func (s *ruleAPI) createRule(c *api.Call) (any, error) {
	rules, err := s.rulesOfCall(c)
	if err != nil {
		return nil, err
	}
	rule, err := s.editRule(c, conf.Section{"enable": "0"})
	if err == nil {
		*rules = slices.Insert(*rules, 0, rule)
	}
	return nil, err
}

func (s *ruleAPI) updateRule(c *api.Call) (any, error) {
	rules, err := s.rulesAtPosition(c)
	if err != nil {
		return nil, err
	}
	from := c.Number("pos")
	rule := (*rules)[from]
	if to := c.NumberOr("moveto", from); to != from {
		// The rule goes before the one that was at moveto.
		to = min(to, len(*rules)) - reply.Bit(to > from)
		*rules = slices.Insert(slices.Delete(*rules, from, from+1), to, rule)
		return nil, nil
	}
	if rule, err = s.editRule(c, rule); err == nil {
		(*rules)[from] = rule
	}
	return nil, err
}

func (s *ruleAPI) deleteRule(c *api.Call) (any, error) {
	rules, err := s.rulesAtPosition(c)
	if err == nil {
		*rules = slices.Delete(*rules, c.Number("pos"), c.Number("pos")+1)
	}
	return nil, err
}

// editRule returns the rule with the call's changes, as it will be read back from the file.
func (s *ruleAPI) editRule(c *api.Call, before conf.Section) (conf.Section, error) {
	rule := maps.Clone(before)
	maps.Copy(rule, c.Given(ruleFields))
	maps.DeleteFunc(rule, func(_, value string) bool { return value == "-" })
	for _, key := range c.List("delete") {
		if key == "type" || key == "action" {
			return nil, reply.BadParam("delete", "unable to delete required property '%s'", key)
		}
		if _, known := ruleFields[key]; !known && key != "pos" && key != "digest" {
			return nil, reply.BadParam("delete", "no such property ('%s')", key)
		}
		delete(rule, key)
	}
	if err := s.Firewall.checkRule(c, rule).first; err != nil {
		return nil, err
	}
	rule["enable"] = strconv.Itoa(reply.Bit(rule["enable"] != "0"))
	rule["macro"] = macroName(rule["macro"])
	if c.Has("group") {
		delete(rule, "iface")
	}
	if rule["type"] == "group" {
		rule = conf.Section{"type": "group", "action": rule["action"], "enable": rule["enable"], "iface": rule["iface"], "comment": rule["comment"]}
	}
	return withoutBlanks(rule), nil
}

func (s *ruleAPI) deleteSecurityGroup(c *api.Call) (any, error) {
	rules, err := s.rulesOfCall(c)
	if err != nil {
		return nil, err
	}
	if len(*rules) > 0 {
		return nil, reply.Fail("Security group '%s' is not empty", c.Text("group"))
	}
	delete(s.Firewall.fileOfCall(c).groups, c.Text("group"))
	return nil, nil
}
