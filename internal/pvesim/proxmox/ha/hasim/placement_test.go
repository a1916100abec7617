package hasim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var online = []string{"a", "b", "c"}

func TestRulesThatContradictEachOtherAreNotEnforced(t *testing.T) {
	nodeRule := Rule{ID: "nodeRule", Resources: []string{"vm:1"}, Nodes: map[string]int{"c": 2, "b": 1}}
	apart := Rule{ID: "apart", Kind: Negative, Resources: []string{"vm:1", "vm:2"}}
	request := Request{SID: "vm:1", Node: "a", Failback: true, Online: online, Uses: map[string][]string{"vm:2": {"a"}}}
	for want, rules := range map[string][]Rule{"c": {nodeRule}, "b": {apart}, "a": {nodeRule, apart}} {
		if got := Enforce(rules, len(online)).Select(request); got != want {
			t.Errorf("%v chose %q, want %q", rules, got, want)
		}
	}
}

func TestRecoveryTakesTheEmptiestListedNodeThatHoldsNoRival(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		nodeRule := Rule{ID: "nodeRule", Resources: []string{"vm:0"}, Nodes: map[string]int{online[random.IntN(3)]: 0, online[random.IntN(3)]: 0}, Strict: true}
		request, load := Request{SID: "vm:0", Preference: BestScore, Online: online, Uses: map[string][]string{}}, map[string]int{}
		for i := range 1 + random.IntN(6) {
			node := online[random.IntN(3)]
			request.Uses[fmt.Sprint("vm:", i+1)] = []string{node}
			load[node]++
		}
		want := ""
		for _, node := range online {
			if _, listed := nodeRule.Nodes[node]; listed && !slices.Contains(request.Uses["vm:1"], node) && (want == "" || load[node] < load[want]) {
				want = node
			}
		}
		policy := Enforce([]Rule{nodeRule, {ID: "apart", Kind: Negative, Resources: []string{"vm:0", "vm:1"}}}, len(online))
		if got := policy.Select(request); got != want {
			t.Fatalf("%v with %v chose %q, want %q", nodeRule.Nodes, request.Uses, got, want)
		}
	}
}

func TestAPositiveRuleWithoutResourcesIsOnlyIneffective(t *testing.T) {
	problems := Check([]Rule{{ID: "pair", Kind: Positive, Resources: []string{"vm:1", "vm:2"}}, {ID: "empty", Kind: Positive}}, len(online))
	if len(problems) != 1 || !slices.Equal(problems["empty"], []string{"rule is ineffective as there are less than two resources"}) {
		t.Errorf("problems: %v", problems)
	}
}
