package hasim

import (
	"fmt"
	"maps"
	"slices"
)

// Problems is why rules cannot be met, by rule id, in Proxmox's words and order.
type Problems map[string][]string

func (p Problems) add(message string, rules ...Rule) {
	for _, r := range rules {
		p[r.ID] = append(p[r.ID], message)
	}
}

// Check holds the rules against each other and against the number of nodes that the manager knows.
func Check(rules []Rule, nodes int) Problems {
	p := Problems{}
	nodeRules := ofKind(rules, NodeAffinity)
	for _, sid := range resourcesOf(nodeRules) {
		if conflicting := rulesNaming(nodeRules, []string{sid}); len(conflicting) > 1 {
			p.add(fmt.Sprintf("resource '%s' is already used in another node affinity rule", sid), conflicting...)
		}
	}
	p.checkSizes(rules, nodes)
	p.checkPositiveAgainstNegative(rules)
	p.checkPriorities(rules, nodeRules)
	p.checkOneNodeRule(rules, nodeRules)
	p.checkEnoughNodes(rules, nodeRules)
	return p
}

func (p Problems) checkSizes(rules []Rule, nodes int) {
	for _, r := range ofKind(rules, Positive, Negative) {
		if len(r.Resources) < 2 {
			p.add("rule is ineffective as there are less than two resources", r)
		}
		if r.Kind == Negative && len(r.Resources) > nodes {
			p.add("rule defines more resources than available nodes", r)
		}
	}
}

func (p Problems) checkPositiveAgainstNegative(rules []Rule) {
	for _, group := range positiveGroups(rules) {
		for _, r := range ofKind(rules, Negative) {
			if len(common(resourcesOf(group), r.Resources)) > 1 {
				p.add("rule shares two or more resources with a positive resource affinity rule", r)
				p.add("rule shares two or more resources with a negative resource affinity rule", group...)
			}
		}
	}
}

func (p Problems) checkPriorities(rules, nodeRules []Rule) {
	for _, r := range ofKind(rules, Positive, Negative) {
		if related := rulesNaming(nodeRules, r.Resources); slices.ContainsFunc(related, Rule.hasSeveralPriorities) {
			p.add("resources are in node affinity rules with multiple priorities", r)
			p.add("resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities", related...)
		}
	}
}

func (p Problems) checkOneNodeRule(rules, nodeRules []Rule) {
	for _, group := range positiveGroups(rules) {
		if related := rulesNaming(nodeRules, resourcesOf(group)); len(related) > 1 {
			p.add("resources are in multiple node affinity rules", group...)
			p.add("at least one resource is in a positive resource affinity rule and there are other resources "+
				"in at least one other node affinity rule already", related...)
		}
	}
}

// checkEnoughNodes counts only the nodes that the rules list, even where they are not strict.
func (p Problems) checkEnoughNodes(rules, nodeRules []Rule) {
	for _, r := range ofKind(rules, Negative) {
		related, listed := rulesNaming(nodeRules, r.Resources), map[string]int{}
		for _, nodeRule := range related {
			maps.Copy(listed, nodeRule.Nodes)
		}
		if len(listed) < len(common(r.Resources, resourcesOf(related))) {
			p.add("two or more resources are restricted to less nodes than available to the resources", r)
			p.add("at least one resource is in a negative resource affinity rule and this rule would restrict these "+
				"to less nodes than available to the resources", related...)
		}
	}
}
