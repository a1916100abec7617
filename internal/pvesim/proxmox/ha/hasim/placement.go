package hasim

import (
	"cmp"
	"maps"
	"slices"
)

// Policy is the rules that are enforced.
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

// Preference is why a node is looked for.
type Preference int

// Stay is the routine check, BestScore a recovery, and TryNext follows a failed start.
const (
	Stay Preference = iota
	BestScore
	TryNext
)

// Request asks where one resource belongs.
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
