package pvesim

import (
	"net/http"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/hasim"
	"terraform-provider-pve/internal/pvesim/param"
)

func (c *call) checkRuleParams(action string, required ...string) error {
	known := haRuleCommon.With(haRuleOptions[c.text("type")], haEdit, param.Set{"rule": param.String, "type": haRuleType.Required()})
	for _, name := range required {
		known[name] = known[name].Required()
	}
	if problems := known.Check(c.params, c.release); len(problems) > 0 {
		return badParams(problems)
	}
	if !c.groupsMigrated() {
		return fail("cannot %s ha rule: ha groups have not been migrated yet", action)
	}
	// Only delete=disable enables a rule again.
	if !c.flag("disable") {
		delete(c.params, "disable")
	}
	return nil
}

func createHARule(c *call) (any, error) {
	if err := c.checkRuleParams("create", haRuleRequired[c.text("type")]...); err != nil {
		return nil, err
	}
	if c.ha.ruleIndex(c.text("rule")) >= 0 {
		return nil, fail("create ha rule failed: HA rule '%s' already defined", c.text("rule"))
	}
	rules := append(slices.Clone(c.ha.rules), config{"rule": c.text("rule"), "type": c.text("type")})
	return nil, failedTo("create ha rule", c.saveHARule(rules, len(rules)-1))
}

func updateHARule(c *call) (any, error) {
	if err := c.checkRuleParams("update"); err != nil {
		return nil, err
	}
	i, err := c.ha.ruleIndex(c.text("rule")), checkUnmodified(c.text("digest"), digest(c.ha.rules))
	switch {
	case err != nil:
	case i < 0:
		err = fail("HA rule '%s' does not exist", c.text("rule"))
	case c.ha.rules[i]["type"] != c.text("type"):
		err = fail("unexpected property 'type'")
	default:
		err = c.saveHARule(slices.Clone(c.ha.rules), i)
	}
	return nil, failedTo("update HA rules", err)
}

// saveHARule edits one of the rules and stores them all, unless that one cannot be met.
func (c *call) saveHARule(rules []config, i int) error {
	kind := c.text("type")
	rule, err := c.edited(rules[i], haRuleOptions[kind], haRuleRequired[kind]...)
	if err = firstError(c.checkRuleResources(), c.checkRuleNodes(), err); err != nil {
		return err
	}
	for _, key := range c.list("delete") {
		if c.has(key) {
			return fail("cannot set and delete property '%s' at the same time!", key)
		}
	}
	rule["resources"] = strings.Join(sortedSet(param.Split(rule["resources"])), ",")
	if kind == nodeAffinity {
		rule["nodes"] = hasim.PrintNodes(hasim.ParseNodes(param.Split(rule["nodes"])))
	}
	rules[i] = rule
	if problems := hasim.Check(enabledRules(rules), len(c.ha.nodes))[rule["rule"]]; problems != nil {
		return &apiError{
			status: http.StatusBadRequest, message: "Rule '" + rule["rule"] + "' is invalid.",
			params: map[string]string{"resources": strings.Join(problems, ", ")},
		}
	}
	c.ha.rules = rules
	return nil
}

func (c *call) checkRuleResources() error {
	sids := sortedSet(c.list("resources"))
	if c.has("resources") && len(sids) == 0 {
		return fail("no resources were specified")
	}
	if unknown := slices.DeleteFunc(sids, func(sid string) bool { return c.ha.resources[sid] != nil }); len(unknown) > 0 {
		return fail("cannot use unmanaged resource(s) %s.", strings.Join(unknown, ", "))
	}
	return nil
}

func (c *call) checkRuleNodes() error {
	nodes := sortedKeys(hasim.ParseNodes(c.list("nodes")))
	if c.has("nodes") && len(nodes) == 0 {
		return fail("no nodes were specified")
	}
	if unknown := slices.DeleteFunc(nodes, func(node string) bool { return c.hostNamed(node) != nil }); len(unknown) > 0 {
		return fail("cannot use non-existent node(s) %s.", strings.Join(unknown, ", "))
	}
	return nil
}
