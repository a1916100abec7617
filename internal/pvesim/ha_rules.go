package pvesim

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/hasim"
	"terraform-provider-pve/internal/pvesim/param"
)

const nodeAffinity, resourceAffinity = "node-affinity", "resource-affinity"

var (
	haRuleType   = param.Enum(nodeAffinity, resourceAffinity)
	haRuleCommon = param.Set{"resources": param.HAResources, "disable": param.Bool, "comment": haComment}
	// haRuleOptions is by type of rule.
	haRuleOptions = map[string]param.Set{
		nodeAffinity:     haRuleCommon.With(param.Set{"nodes": param.HANodes, "strict": param.Bool}),
		resourceAffinity: haRuleCommon.With(param.Set{"affinity": param.Enum("positive", "negative")}),
	}
	haRuleRequired = map[string][]string{nodeAffinity: {"resources", "nodes"}, resourceAffinity: {"resources", "affinity"}}
)

func haRuleRoutes() []route {
	const all, one = haPath + "/rules", haPath + "/rules/{rule}"
	// Which of these a rule takes depends on its type; see checkRuleParams.
	either := haRuleOptions[nodeAffinity].With(haRuleOptions[resourceAffinity], param.Set{"type": haRuleType})
	return []route{
		{"GET " + all, param.Set{"type": haRuleType, "resource": param.String}, haRead, listHARules},
		{"POST " + all, either.With(param.Set{"rule": param.ConfigID.Required()}), haWrite, createHARule},
		{"GET " + one, nil, haRead, readHARule},
		{"PUT " + one, either.With(haEdit), haWrite, updateHARule},
		{"DELETE " + one, nil, haWrite, deleteHARule},
	}
}

// enabledRules translates the file for hasim.
func enabledRules(rules []config) (enabled []hasim.Rule) {
	kinds := map[string]hasim.Kind{"": hasim.NodeAffinity, "positive": hasim.Positive, "negative": hasim.Negative}
	for _, rule := range rules {
		if !rule.flag("disable") {
			enabled = append(enabled, hasim.Rule{
				ID: rule["rule"], Kind: kinds[rule["affinity"]], Resources: param.Split(rule["resources"]),
				Nodes: hasim.ParseNodes(param.Split(rule["nodes"])), Strict: rule.flag("strict"),
			})
		}
	}
	return enabled
}

// policy counts the nodes in the manager's status, of which there are none before its first round.
func (ha *haState) policy() hasim.Policy {
	return hasim.Enforce(enabledRules(ha.allRules()), len(ha.nodes))
}

func (ha *haState) ruleIndex(id string) int {
	return slices.IndexFunc(ha.rules, func(rule config) bool { return rule["rule"] == id })
}

func (ha *haState) listRules(keep func(config) bool) []object {
	rules, list := ha.allRules(), []object{}
	problems := hasim.Check(enabledRules(rules), len(ha.nodes))
	for i, rule := range rules {
		if !keep(rule) {
			continue
		}
		o := rule.addTo(object{"order": i + 1, "digest": digest(ha.rules)}, haRuleOptions[rule["type"]])
		if found := problems[rule["rule"]]; found != nil {
			o["errors"] = object{"resources": found}
		}
		list = append(list, o)
	}
	return list
}

func listHARules(c *call) (any, error) {
	return c.ha.listRules(func(rule config) bool {
		return (!c.has("type") || rule["type"] == c.text("type")) &&
			(!c.has("resource") || slices.Contains(param.Split(rule["resources"]), c.text("resource")))
	}), nil
}

func readHARule(c *call) (any, error) {
	found := c.ha.listRules(func(rule config) bool { return rule["rule"] == c.text("rule") })
	if len(found) == 0 {
		return nil, fail("no such ha rule '%s'", c.text("rule"))
	}
	return found[0], nil
}

func deleteHARule(c *call) (any, error) {
	if i := c.ha.ruleIndex(c.text("rule")); i >= 0 {
		c.ha.rules = slices.Delete(c.ha.rules, i, i+1)
	}
	return nil, nil
}
