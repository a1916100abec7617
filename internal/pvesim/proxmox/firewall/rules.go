package firewall

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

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
		api.On("GET "+path, nil, may.audit, api.Finding(s.rulesOfCall, s.listRules)),
		api.On("POST "+path, ruleFields.With(guard, param.Set{
			"type": ruleFields["type"].Required(), "action": ruleFields["action"].Required(), "pos": param.Int.Min(0),
		}), may.modify, api.Finding(s.rulesOfCall, s.createRule)),
		api.On("GET "+path+"/{pos}", nil, may.audit, api.Finding(s.rulesAtPosition, s.readRule)),
		api.On("PUT "+path+"/{pos}", ruleFields.With(guard, param.Set{
			"moveto": param.Int.Min(0), "delete": param.ConfigID.List(),
		}), may.modify, api.Finding(s.rulesAtPosition, s.updateRule)),
		api.On("DELETE "+path+"/{pos}", guard, may.modify, api.Finding(s.rulesAtPosition, deleteRule)),
	}
}

func (s *ruleAPI) rulesOfCall(c *api.Call) (*[]param.Section, error) {
	if !c.Has("group") {
		return &s.Firewall.fileOfCall(c).rules, nil
	}
	if group := s.Firewall.fileOfCall(c).groups[c.Text("group")]; group != nil {
		return &group.entries, nil
	}
	return nil, reply.Fail("no such security group '%s'", c.Text("group"))
}

// describeRules checks each rule again, as the IP set or alias that it names may have changed or gone.
func (s *ruleAPI) describeRules(c *api.Call, rules []param.Section) ([]reply.Object, string) {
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

func (s *ruleAPI) listRules(c *api.Call, rules *[]param.Section) (any, error) {
	list, _ := s.describeRules(c, *rules)
	return list, nil
}

// rulesAtPosition is the list, once the call's digest and position fit it.
func (s *ruleAPI) rulesAtPosition(c *api.Call) (*[]param.Section, error) {
	rules, err := s.rulesOfCall(c)
	if err != nil {
		return nil, err
	}
	_, sum := s.describeRules(c, *rules)
	if err = param.CheckUnmodified(c.Text("digest"), sum); err == nil && c.Number("pos") >= len(*rules) {
		err = reply.Fail("no rule at position %s", c.Text("pos"))
	}
	return rules, err
}

func (s *ruleAPI) readRule(c *api.Call, rules *[]param.Section) (any, error) {
	list, _ := s.describeRules(c, *rules)
	rule := list[c.Number("pos")]
	rule["pos"] = c.Text("pos") // the path's text, where the list has a number
	return rule, nil
}

// createRule takes pos and digest and ignores both.
func (s *ruleAPI) createRule(c *api.Call, rules *[]param.Section) (any, error) {
	rule, err := s.editRule(c, param.Section{"enable": "0"})
	if err == nil {
		*rules = slices.Insert(*rules, 0, rule)
	}
	return nil, err
}

func (s *ruleAPI) updateRule(c *api.Call, rules *[]param.Section) (any, error) {
	from := c.Number("pos")
	rule := (*rules)[from]
	if to := c.NumberOr("moveto", from); to != from {
		// The rule goes before the one that was at moveto.
		to = min(to, len(*rules)) - reply.Bit(to > from)
		*rules = slices.Insert(slices.Delete(*rules, from, from+1), to, rule)
		return nil, nil
	}
	rule, err := s.editRule(c, rule)
	if err == nil {
		(*rules)[from] = rule
	}
	return nil, err
}

func deleteRule(c *api.Call, rules *[]param.Section) (any, error) {
	*rules = slices.Delete(*rules, c.Number("pos"), c.Number("pos")+1)
	return nil, nil
}

// editRule returns the rule with the call's changes, as it will be read back from the file.
func (s *ruleAPI) editRule(c *api.Call, before param.Section) (param.Section, error) {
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
		rule = param.Section{"type": "group", "action": rule["action"], "enable": rule["enable"], "iface": rule["iface"], "comment": rule["comment"]}
	}
	return withoutBlanks(rule), nil
}

func (s *ruleAPI) deleteSecurityGroup(c *api.Call, rules *[]param.Section) (any, error) {
	if len(*rules) > 0 {
		return nil, reply.Fail("Security group '%s' is not empty", c.Text("group"))
	}
	delete(s.Firewall.fileOfCall(c).groups, c.Text("group"))
	return nil, nil
}

// sectionKind tells security groups from IP sets, which are listed, made and renamed alike.
type sectionKind struct {
	key, noun string
	of        func(*file) map[string]*namedList
}

var (
	securityGroups = sectionKind{"group", "Security group", func(f *file) map[string]*namedList { return f.groups }}
	ipSets         = sectionKind{"name", "IPSet", func(f *file) map[string]*namedList { return f.ipsets }}
)

func (s *State) sectionIndex(c *api.Call, k sectionKind) []param.Section {
	var entries []param.Section
	sections := k.of(s.fileOfCall(c))
	for _, name := range param.SortedKeys(sections) {
		entries = append(entries, withoutBlanks(param.Section{k.key: name, "comment": sections[name].comment}))
	}
	return entries
}

func (s *State) createSection(c *api.Call, k sectionKind) (any, error) {
	sections, name, old := k.of(s.fileOfCall(c)), c.Text(k.key), c.Text("rename")
	section := &namedList{}
	if old != "" {
		if err := param.CheckUnmodified(c.Text("digest"), digest(s.sectionIndex(c, k)...)); err != nil {
			return nil, err
		}
		if section = sections[old]; section == nil {
			return nil, reply.BadParam(k.key, "%s '%s' does not exist", k.noun, old)
		}
		if sections[name] != nil && name != old {
			return nil, reply.BadParam(k.key, "%s '%s' does already exist", k.noun, name)
		}
		delete(sections, old)
	} else if sections[name] != nil {
		return nil, reply.BadParam(k.key, "%s '%s' already exists", k.noun, name)
	}
	if c.Has("comment") {
		section.comment = storedComment(c.Text("comment"))
	}
	// Names are read back in lower case, and of two that then agree, the one written in lower case stays.
	if name = strings.ToLower(name); sections[name] == nil {
		sections[name] = section
	}
	return nil, nil
}
