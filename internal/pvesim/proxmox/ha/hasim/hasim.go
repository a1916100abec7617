// Package hasim holds what Proxmox's HA manager decides without touching a guest: which rules can
// be met, and where a resource belongs.
package hasim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type Kind int

// The kinds of rule. Positive and Negative are the two resource affinities.
const (
	NodeAffinity Kind = iota
	Positive
	Negative
)

// Rule is an enabled rule, or a group with its members.
type Rule struct {
	ID        string
	Kind      Kind
	Resources []string
	Nodes     map[string]int // priorities by node
	Strict    bool
}

// ParseNodes reads entries such as "pve1:2". No priority is 0.
func ParseNodes(entries []string) map[string]int {
	nodes := map[string]int{}
	for _, entry := range entries {
		node, priority, _ := strings.Cut(entry, ":")
		nodes[node], _ = strconv.Atoi(priority)
	}
	return nodes
}

func PrintNodes(nodes map[string]int) string {
	entries := slices.Sorted(maps.Keys(nodes))
	for i, node := range entries {
		if nodes[node] != 0 {
			entries[i] += ":" + strconv.Itoa(nodes[node])
		}
	}
	return strings.Join(entries, ",")
}

func (r Rule) hasSeveralPriorities() bool {
	return len(slices.Compact(slices.Sorted(maps.Values(r.Nodes)))) > 1
}

func ofKind(rules []Rule, kinds ...Kind) []Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return !slices.Contains(kinds, r.Kind) })
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

func rulesNaming(rules []Rule, resources []string) []Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return len(common(r.Resources, resources)) == 0 })
}

func resourcesOf(rules []Rule) (all []string) {
	for _, r := range rules {
		all = append(all, r.Resources...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// positiveGroups groups the positive rules that share resources, and so act as one.
func positiveGroups(rules []Rule) (all [][]Rule) {
	positive := slices.DeleteFunc(ofKind(rules, Positive), func(r Rule) bool { return len(r.Resources) == 0 })
	slices.SortStableFunc(positive, func(a, b Rule) int { return strings.Compare(slices.Min(a.Resources), slices.Min(b.Resources)) })
	for _, r := range positive {
		if i := slices.IndexFunc(all, func(group []Rule) bool { return len(rulesNaming(group, r.Resources)) > 0 }); i >= 0 {
			all[i] = append(all[i], r)
		} else {
			all = append(all, []Rule{r})
		}
	}
	return all
}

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

type Policy struct{ rules []Rule }

// Enforce drops every rule that has a problem.
func Enforce(rules []Rule, nodes int) Policy {
	problems := Check(rules, nodes)
	return Policy{slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return problems[r.ID] != nil })}
}

// groupOf is a resource with all that must stay with it. Each inherits the others' rules.
func (p Policy) groupOf(sid string) []string {
	for _, group := range positiveGroups(p.rules) {
		if all := resourcesOf(group); slices.Contains(all, sid) {
			return all
		}
	}
	return []string{sid}
}

// Together lists the resources that must share a node with this one.
func (p Policy) Together(sid string) []string {
	return slices.DeleteFunc(p.groupOf(sid), func(other string) bool { return other == sid })
}

// Apart lists the resources that must not share a node with this one.
func (p Policy) Apart(sid string) (apart []string) {
	own := p.groupOf(sid)
	for _, other := range resourcesOf(rulesNaming(ofKind(p.rules, Negative), own)) {
		if !slices.Contains(own, other) {
			apart = append(apart, p.groupOf(other)...)
		}
	}
	slices.Sort(apart)
	return slices.Compact(apart)
}

// priorities ranks the online nodes on which a resource may run.
func (p Policy) priorities(sid string, online []string) map[string]int {
	var nodeRule Rule
	if nodeRules := rulesNaming(ofKind(p.rules, NodeAffinity), p.groupOf(sid)); len(nodeRules) > 0 {
		nodeRule = nodeRules[0]
	}
	allowed := map[string]int{}
	for _, node := range online {
		if priority, listed := nodeRule.Nodes[node]; listed {
			allowed[node] = priority
		} else if !nodeRule.Strict {
			allowed[node] = -1
		}
	}
	return allowed
}

type Preference int

// Stay is the routine check, BestScore a recovery, and TryNext follows a failed start.
const (
	Stay Preference = iota
	BestScore
	TryNext
)

type Request struct {
	SID, Node  string
	Failback   bool
	Preference Preference
	Tried      []string // where it failed to start
	Online     []string
	// Uses gives the online nodes that each guest occupies: its own, then the target of its migration.
	Uses map[string][]string
}

// Select follows select_service_node, and gives "" when no node will do. Only the nodes of the best
// priority are candidates: when those are ruled out, it does not fall back to the next.
func (p Policy) Select(r Request) string {
	allowed := p.priorities(r.SID, r.Online)
	if len(allowed) == 0 {
		return ""
	}
	together, apart := map[string]int{}, r.count(p.Apart(r.SID))
	for _, sid := range p.Together(r.SID) {
		if nodes := r.Uses[sid]; len(nodes) > 0 {
			together[nodes[len(nodes)-1]]++
		}
	}
	if _, ok := allowed[r.Node]; ok && r.Preference == Stay && !r.Failback && (together[r.Node] > 0 || apart[r.Node] == 0) {
		return r.Node
	}
	best := slices.Max(slices.Collect(maps.Values(allowed)))
	nodes := slices.DeleteFunc(slices.Sorted(maps.Keys(allowed)), func(node string) bool {
		return allowed[node] < best || apart[node] > 0 || (r.Preference == TryNext && slices.Contains(r.Tried, node))
	})
	if len(nodes) == 0 {
		return ""
	}
	if majority := slices.MaxFunc(nodes, func(a, b string) int { return together[a] - together[b] }); together[majority] > 0 {
		return majority
	}
	if r.Preference == Stay && slices.Contains(nodes, r.Node) {
		return r.Node
	}
	load := r.count(slices.Collect(maps.Keys(r.Uses)))
	return slices.MinFunc(nodes, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
}

// count is how many of the guests occupy each node.
func (r Request) count(sids []string) map[string]int {
	guests := map[string]int{}
	for _, sid := range sids {
		for _, node := range r.Uses[sid] {
			guests[node]++
		}
	}
	return guests
}
