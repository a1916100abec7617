// Package hasim holds what Proxmox's HA manager decides without touching a guest: which rules can
// be met, and where a resource belongs.
package hasim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind tells what a rule asks for.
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

// PrintNodes spells nodes as a rule stores them.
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

// rulesNaming picks the rules that name any of the resources.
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
