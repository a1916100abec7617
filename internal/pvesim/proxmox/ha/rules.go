package ha

import (
	"net/http"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/ha/hasim"
)

type ruleAPI struct{ HA *State }

const nodeAffinity, resourceAffinity = "node-affinity", "resource-affinity"

var (
	ruleType   = param.Enum(nodeAffinity, resourceAffinity)
	ruleCommon = param.Set{"resources": param.HAResources, "disable": param.Bool, "comment": commentParam}
	// ruleOptions is by type of rule.
	ruleOptions = map[string]param.Set{
		nodeAffinity:     ruleCommon.With(param.Set{"nodes": param.HANodes, "strict": param.Bool}),
		resourceAffinity: ruleCommon.With(param.Set{"affinity": param.Enum("positive", "negative")}),
	}
	ruleRequired = map[string][]string{nodeAffinity: {"resources", "nodes"}, resourceAffinity: {"resources", "affinity"}}
)

func (s *ruleAPI) routes() []api.Route {
	const all, one = basePath + "/rules", basePath + "/rules/{rule}"
	// Which of these a rule takes depends on its type; see checkRuleParams.
	either := ruleOptions[nodeAffinity].With(ruleOptions[resourceAffinity], param.Set{"type": ruleType})
	return []api.Route{
		api.On("GET "+all, param.Set{"type": ruleType, "resource": param.String}, mayRead, s.listRules),
		api.On("POST "+all, either.With(param.Set{"rule": param.ConfigID.Required()}), mayWrite, s.createRule),
		api.On("GET "+one, nil, mayRead, s.readRule),
		api.On("PUT "+one, either.With(editParams), mayWrite, s.updateRule),
		api.On("DELETE "+one, nil, mayWrite, s.deleteRule),
	}
}

func enabledRules(rules []param.Section) (enabled []hasim.Rule) {
	kinds := map[string]hasim.Kind{"": hasim.NodeAffinity, "positive": hasim.Positive, "negative": hasim.Negative}
	for _, rule := range rules {
		if !rule.Flag("disable") {
			enabled = append(enabled, hasim.Rule{
				ID: rule["rule"], Kind: kinds[rule["affinity"]], Resources: param.Split(rule["resources"]),
				Nodes: hasim.ParseNodes(param.Split(rule["nodes"])), Strict: rule.Flag("strict"),
			})
		}
	}
	return enabled
}

// policy counts the nodes in the manager's status, of which there are none before its first round.
func (s *State) policy() hasim.Policy {
	return hasim.Enforce(enabledRules(s.allRules()), len(s.nodes))
}

func (s *State) ruleIndex(id string) int {
	return slices.IndexFunc(s.rules, func(rule param.Section) bool { return rule["rule"] == id })
}

func (s *State) describeRules(keep func(param.Section) bool) []reply.Object {
	rules, list := s.allRules(), []reply.Object{}
	problems := hasim.Check(enabledRules(rules), len(s.nodes))
	for i, rule := range rules {
		if !keep(rule) {
			continue
		}
		o := rule.AddTo(reply.Object{"order": i + 1, "digest": param.Digest(s.rules)}, ruleOptions[rule["type"]])
		if found := problems[rule["rule"]]; found != nil {
			o["errors"] = reply.Object{"resources": found}
		}
		list = append(list, o)
	}
	return list
}

func (s *ruleAPI) listRules(c *api.Call) (any, error) {
	return s.HA.describeRules(func(rule param.Section) bool {
		return (!c.Has("type") || rule["type"] == c.Text("type")) &&
			(!c.Has("resource") || slices.Contains(param.Split(rule["resources"]), c.Text("resource")))
	}), nil
}

func (s *ruleAPI) readRule(c *api.Call) (any, error) {
	found := s.HA.describeRules(func(rule param.Section) bool { return rule["rule"] == c.Text("rule") })
	if len(found) == 0 {
		return nil, reply.Fail("no such ha rule '%s'", c.Text("rule"))
	}
	return found[0], nil
}

func (s *ruleAPI) deleteRule(c *api.Call) (any, error) {
	if i := s.HA.ruleIndex(c.Text("rule")); i >= 0 {
		s.HA.rules = slices.Delete(s.HA.rules, i, i+1)
	}
	return nil, nil
}

func (s *ruleAPI) checkRuleParams(c *api.Call, action string, required ...string) error {
	known := ruleCommon.With(ruleOptions[c.Text("type")], editParams, param.Set{"rule": param.String, "type": ruleType.Required()})
	for _, name := range required {
		known[name] = known[name].Required()
	}
	if problems := known.Check(c.Params, c.Release); len(problems) > 0 {
		return reply.BadParams(problems)
	}
	if !s.HA.groupsMigrated() {
		return reply.Fail("cannot %s ha rule: ha groups have not been migrated yet", action)
	}
	// Only delete=disable enables a rule again.
	if !c.Flag("disable") {
		delete(c.Params, "disable")
	}
	return nil
}

func (s *ruleAPI) createRule(c *api.Call) (any, error) {
	if err := s.checkRuleParams(c, "create", ruleRequired[c.Text("type")]...); err != nil {
		return nil, err
	}
	if s.HA.ruleIndex(c.Text("rule")) >= 0 {
		return nil, reply.Fail("create ha rule failed: HA rule '%s' already defined", c.Text("rule"))
	}
	rules := append(slices.Clone(s.HA.rules), param.Section{"rule": c.Text("rule"), "type": c.Text("type")})
	return nil, reply.ActionFailed("create ha rule", s.saveRule(c, rules, len(rules)-1))
}

func (s *ruleAPI) updateRule(c *api.Call) (any, error) {
	if err := s.checkRuleParams(c, "update"); err != nil {
		return nil, err
	}
	i, err := s.HA.ruleIndex(c.Text("rule")), param.CheckUnmodified(c.Text("digest"), param.Digest(s.HA.rules))
	switch {
	case err != nil:
	case i < 0:
		err = reply.Fail("HA rule '%s' does not exist", c.Text("rule"))
	case s.HA.rules[i]["type"] != c.Text("type"):
		err = reply.Fail("unexpected property 'type'")
	default:
		err = s.saveRule(c, slices.Clone(s.HA.rules), i)
	}
	return nil, reply.ActionFailed("update HA rules", err)
}

// saveRule edits one of the rules and stores them all, unless that one cannot be met.
func (s *ruleAPI) saveRule(c *api.Call, rules []param.Section, i int) error {
	kind := c.Text("type")
	rule, err := c.EditSection(rules[i], ruleOptions[kind], ruleRequired[kind]...)
	isHost := func(node string) bool { return c.HostNamed(node) != nil }
	badResources := checkRuleList(c, "resources", param.SortedSet(c.List("resources")), s.HA.HasResource, "unmanaged resource(s)")
	badNodes := checkRuleList(c, "nodes", param.SortedKeys(hasim.ParseNodes(c.List("nodes"))), isHost, "non-existent node(s)")
	if err = reply.FirstError(badResources, badNodes, err); err != nil {
		return err
	}
	for _, key := range c.List("delete") {
		if c.Has(key) {
			return reply.Fail("cannot set and delete property '%s' at the same time!", key)
		}
	}
	rule["resources"] = strings.Join(param.SortedSet(param.Split(rule["resources"])), ",")
	if kind == nodeAffinity {
		rule["nodes"] = hasim.PrintNodes(hasim.ParseNodes(param.Split(rule["nodes"])))
	}
	rules[i] = rule
	if problems := hasim.Check(enabledRules(rules), len(s.HA.nodes))[rule["rule"]]; problems != nil {
		return &reply.Error{
			Status: http.StatusBadRequest, Message: "Rule '" + rule["rule"] + "' is invalid.",
			Params: map[string]string{"resources": strings.Join(problems, ", ")},
		}
	}
	s.HA.rules = rules
	return nil
}

// checkRuleList refuses a list parameter that is given empty, or that names something unknown.
func checkRuleList(c *api.Call, name string, items []string, known func(string) bool, whatIsUnknown string) error {
	if c.Has(name) && len(items) == 0 {
		return reply.Fail("no %s were specified", name)
	}
	if unknown := slices.DeleteFunc(items, known); len(unknown) > 0 {
		return reply.Fail("cannot use %s %s.", whatIsUnknown, strings.Join(unknown, ", "))
	}
	return nil
}
