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
	homes := ofKind(rules, NodeAffinity)
	for _, sid := range resourcesOf(homes) {
		if rivals := touching(homes, []string{sid}); len(rivals) > 1 {
			p.add(fmt.Sprintf("resource '%s' is already used in another node affinity rule", sid), rivals...)
		}
	}
	p.checkSizes(rules, nodes)
	p.checkOpposites(rules)
	p.checkPriorities(rules, homes)
	p.checkOneHome(rules, homes)
	p.checkRoom(rules, homes)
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

func (p Problems) checkOpposites(rules []Rule) {
	for _, bundle := range bundles(rules) {
		for _, r := range ofKind(rules, Negative) {
			if len(common(resourcesOf(bundle), r.Resources)) > 1 {
				p.add("rule shares two or more resources with a positive resource affinity rule", r)
				p.add("rule shares two or more resources with a negative resource affinity rule", bundle...)
			}
		}
	}
}

func (p Problems) checkPriorities(rules, homes []Rule) {
	for _, r := range ofKind(rules, Positive, Negative) {
		if paired := touching(homes, r.Resources); slices.ContainsFunc(paired, Rule.hasSeveralPriorities) {
			p.add("resources are in node affinity rules with multiple priorities", r)
			p.add("resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities", paired...)
		}
	}
}

func (p Problems) checkOneHome(rules, homes []Rule) {
	for _, bundle := range bundles(rules) {
		if paired := touching(homes, resourcesOf(bundle)); len(paired) > 1 {
			p.add("resources are in multiple node affinity rules", bundle...)
			p.add("at least one resource is in a positive resource affinity rule and there are other resources "+
				"in at least one other node affinity rule already", paired...)
		}
	}
}

// checkRoom counts only the nodes that the rules list, even where they are not strict.
func (p Problems) checkRoom(rules, homes []Rule) {
	for _, r := range ofKind(rules, Negative) {
		paired, listed := touching(homes, r.Resources), map[string]int{}
		for _, home := range paired {
			maps.Copy(listed, home.Nodes)
		}
		if len(listed) < len(common(r.Resources, resourcesOf(paired))) {
			p.add("two or more resources are restricted to less nodes than available to the resources", r)
			p.add("at least one resource is in a negative resource affinity rule and this rule would restrict these "+
				"to less nodes than available to the resources", paired...)
		}
	}
}
