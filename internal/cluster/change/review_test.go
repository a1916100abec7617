package change

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

// judgeChange plans the nodes in the order given, gives the existing ones when asked to, and returns the refusals, sorted.
func judgeChange(t *testing.T, existing []ExistingNode, plans []Node) (refusals []string) {
	t.Helper()
	var change Review
	for _, n := range plans {
		err := change.Plan(n)
		if change.NeedsExisting(n.Cluster) {
			err = errors.Join(err, change.SetExisting(n.Cluster, existing))
		}
		for _, part := range problem.Parts(err) {
			if p, ok := errors.AsType[*problem.Problem](part); !ok || !p.Refusal {
				t.Fatalf("%v would block a destroy", part)
			}
			refusals = append(refusals, part.Error())
		}
	}
	return sorted(refusals)
}

// existingNodes reads names such as cp-1 and web-2, which may end in :down or :failed. The pods of a pool
// run on any worker, but the pool gpu is tainted, and its own pods run only there.
func existingNodes(names string) (nodes []ExistingNode) {
	for word := range strings.FieldsSeq(names) {
		name, state, _ := strings.Cut(word, ":")
		pool, _, _ := strings.Cut(name, "-")
		n := ExistingNode{Name: name, ControlPlane: pool == "cp", Joined: state != "failed", Up: state != "down", Free: PodResources{2, 2}}
		if !n.ControlPlane {
			n.Pool, n.Pods = pool, []PodGroup{{Requests: PodResources{1, 1}, RunsOn: func(node string) bool {
				return !strings.HasPrefix(node, "cp-") && strings.HasPrefix(node, "gpu-") == (pool == "gpu")
			}}}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// changedNodes reads +name, -name, !name (tainted) and =name.
func changedNodes(edit string) (plans []Node) {
	actions := map[byte]Action{'+': AddNode, '-': RemoveNode, '!': RecreateNode, '=': KeepNode}
	for word := range strings.FieldsSeq(edit) {
		plans = append(plans, Node{Cluster: "lab", Name: word[1:], ControlPlane: strings.HasPrefix(word[1:], "cp-"), Action: actions[word[0]]})
	}
	return plans
}

func shuffledPlans(random *rand.Rand, plans []Node) []Node {
	plans = slices.Clone(plans)
	random.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
	return plans
}

// expectRefusals wants one refusal for each phrase, in the same words whatever the order of the plans.
func expectRefusals(t *testing.T, existing []ExistingNode, plans []Node, phrases ...string) {
	t.Helper()
	got := judgeChange(t, existing, plans)
	if !slices.EqualFunc(got, phrases, strings.Contains) {
		t.Fatalf("got the refusals %q, want %q", got, phrases)
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 30 {
		if again := judgeChange(t, existing, shuffledPlans(random, plans)); !slices.Equal(again, got) {
			t.Fatalf("one order gives %q, and another %q", got, again)
		}
	}
}

func TestAChangeKeepsEnoughMembersAndAPlaceForPods(t *testing.T) {
	const three = "cp-1 cp-2 cp-3"
	tooFew, nowhere := []string{"Too few control planes of lab"}, []string{"The pods of pool general in lab"}
	for name, c := range map[string]struct {
		existing, edit string
		want           []string
	}{
		"the only control plane is swapped":   {"cp-1", "-cp-1 +cp-2", tooFew},
		"the only control plane is tainted":   {"cp-1", "!cp-1", tooFew},
		"three for three":                     {three, "-cp-1 -cp-2 -cp-3 +cp-4 +cp-5 +cp-6", tooFew},
		"two of three":                        {three, "-cp-1 -cp-2 =cp-3 +cp-4 +cp-5", tooFew},
		"one of three":                        {three, "-cp-1 =cp-2 =cp-3 +cp-4", nil},
		"one of three is tainted":             {three, "!cp-1 =cp-2 =cp-3", nil},
		"two of five":                         {three + " cp-4 cp-5", "-cp-1 -cp-2 +cp-6 +cp-7", nil},
		"one of three, and two more":          {three, "-cp-1 +cp-4 +cp-5 +cp-6", nil},
		"three to one":                        {three, "-cp-2 -cp-3", nil},
		"one to three":                        {"cp-1", "+cp-2 +cp-3", nil},
		"a destroy":                           {three + " general-1", "-cp-1 -cp-2 -cp-3 -general-1", nil},
		"a failed first create is swapped":    {"cp-1:failed", "-cp-1 +cp-2", nil},
		"a failed first create is retried":    {"cp-1:failed cp-2:failed", "!cp-1 !cp-2", nil},
		"only one that never joined stays":    {"cp-1 cp-2:failed cp-3:failed", "-cp-1 !cp-2 =cp-3", tooFew},
		"the one that is down is swapped":     {"cp-1 cp-2 cp-3:down", "-cp-3 +cp-4", nil},
		"the one on a dead host is swapped":   {"cp-1 cp-2", "-cp-3 +cp-4", nil},
		"another is swapped while one's down": {"cp-1 cp-2 cp-3:down", "-cp-1 +cp-4", tooFew},
		"the only one is on a dead host":      {"", "-cp-1 +cp-2", tooFew},
		"other regions hold the cluster":      {"cp-1 cp-west-1 cp-west-2", "-cp-1 +cp-2", nil},
		"a stopped twin is back":              {"cp-1 cp-2 cp-2:down cp-3:down cp-3", "-cp-1 +cp-4", nil},

		"the only pool is renamed":        {"cp-1 general-1 general-2", "-general-1 -general-2 +web-1 +web-2", nowhere},
		"the only worker is swapped":      {"cp-1 general-1", "-general-1 +general-2", nowhere},
		"one worker of two is swapped":    {"cp-1 general-1 general-2", "-general-1 +general-3", nil},
		"only one that is down stays":     {"cp-1 general-1 general-2:down", "-general-1 +web-1", nowhere},
		"only a tainted pool stays":       {"cp-1 general-1 gpu-1", "-general-1 +web-1", nowhere},
		"another pool has room":           {"cp-1 general-1 general-2 other-1", "-general-1 -general-2 +web-1", nil},
		"another pool has too little":     {"cp-1 general-1 general-2 general-3 other-1", "-general-1 -general-2 -general-3 +web-1", nowhere},
		"the other pool goes too":         {"cp-1 general-1 other-1", "-general-1 -other-1 +web-1", append(nowhere, "pool other")},
		"a pool is only removed":          {"cp-1 general-1", "-general-1 +cp-2", nil},
		"a pool that never ran pods goes": {"cp-1 general-1:failed general-2:down", "-general-1 -general-2 +web-1", nil},
		"the only worker is tainted":      {"cp-1 general-1", "!general-1", nil},
	} {
		t.Run(name, func(t *testing.T) { expectRefusals(t, existingNodes(c.existing), changedNodes(c.edit), c.want...) })
	}
}

func TestANewNodeTakesNothingThatAnotherHas(t *testing.T) {
	at := func(value string) []Claim { return []Claim{{Kind: "address", Value: value, Network: "vmbr0"}} }
	id := []Claim{{Kind: "vm_id", Value: "300"}}
	inUse, twice := []string{"address .61 is still in use: b would get it while a has it"}, []string{"Both a and b are to have it"}
	for name, c := range map[string]struct {
		plans []Node
		want  []string
	}{
		"from one that goes":      {[]Node{{Name: "a", Frees: at(".61")}, {Name: "b", Takes: at(".61")}}, inUse},
		"from one that stays":     {[]Node{{Name: "a", Keeps: at(".61")}, {Name: "b", Takes: at(".61")}}, twice},
		"two new ones":            {[]Node{{Name: "a", Takes: at(".61")}, {Name: "b", Takes: at(".61")}}, twice},
		"from another cluster":    {[]Node{{Cluster: "x", Name: "a", Frees: at(".61")}, {Cluster: "y", Name: "a", Takes: at(".61")}}, []string{"in use"}},
		"a vm_id":                 {[]Node{{Name: "a", Frees: id}, {Name: "b", Takes: id}}, []string{"vm_id 300 is still in use"}},
		"two that share already":  {[]Node{{Name: "a", Keeps: at(".61")}, {Name: "b", Keeps: at(".61")}}, nil},
		"its own, when replaced":  {[]Node{{Name: "a", Keeps: at(".61")}, {Name: "a", Takes: at(".61")}}, nil},
		"its own, when renamed":   {[]Node{{Name: "a", Successor: "b", Keeps: at(".61")}, {Name: "b", Takes: at(".61")}}, nil},
		"the same, on other link": {[]Node{{Name: "a", Keeps: at(".61")}, {Name: "b", Takes: []Claim{{Kind: "address", Value: ".61", Network: "vmbr1"}}}}, nil},
		"a trade": {[]Node{
			{Name: "a", Frees: at(".61")}, {Name: "a", Takes: at(".62")}, {Name: "b", Frees: at(".62")}, {Name: "b", Takes: at(".61")},
		}, append(inUse, ".62 is still in use")},
	} {
		t.Run(name, func(t *testing.T) { expectRefusals(t, nil, c.plans, c.want...) })
	}
}

// randomChange draws a cluster and an edit of it. Each node has an address, out of few.
func randomChange(random *rand.Rand) (existing []ExistingNode, plans []Node) {
	free := random.Perm(60)
	address := func(number int) []Claim { return []Claim{{Kind: "address", Value: fmt.Sprint(number)}} }
	for _, pool := range []string{"cp", "general", "other", "gpu"} {
		count, leaves := random.IntN(5), random.Float64()*1.5
		for i := range count + random.IntN(3) {
			name := fmt.Sprint(pool, "-", i)
			n := Node{Cluster: "lab", Name: name, ControlPlane: pool == "cp"}
			switch free = free[1:]; {
			case i >= count:
				n.Action, n.Takes = AddNode, address(random.IntN(60))
			case random.Float64() < leaves:
				n.Action, n.Frees = RemoveNode, address(free[0])
			default:
				n.Keeps = address(free[0])
			}
			if plans = append(plans, n); i < count {
				existing = append(existing, existingNodes(name+[]string{"", "", "", "", ":down", ":failed"}[random.IntN(6)])...)
			}
		}
	}
	return existing, plans
}

// dangers works out from the whole change at once what its worst order of applying would cost.
func dangers(existing []ExistingNode, plans []Node) (found []string) {
	leaving, joining, addresses := map[string]bool{}, map[bool]int{}, map[string]int{}
	for _, n := range plans {
		if leaving[n.Name] = n.Action == RemoveNode; n.Action == AddNode {
			joining[n.ControlPlane]++
		}
		claim := slices.Concat(n.Keeps, n.Frees, n.Takes)[0].Value
		if addresses[claim]++; addresses[claim] == 2 {
			found = append(found, "address "+claim)
		}
	}
	staying := slices.DeleteFunc(slices.Clone(existing), func(n ExistingNode) bool { return leaving[n.Name] || !n.isServing() })
	var stay, gone int
	evicted := map[string][]PodGroup{}
	for _, n := range existing {
		switch {
		case n.ControlPlane && n.Joined && leaving[n.Name]:
			gone++
		case n.ControlPlane && n.isServing():
			stay++
		case n.isServing() && !slices.ContainsFunc(staying, func(other ExistingNode) bool { return other.Pool == n.Pool }):
			evicted[n.Pool] = append(evicted[n.Pool], n.Pods...)
		}
	}
	if quorum := min(stay+gone, stay+joining[true])/2 + 1; gone > 0 && joining[true] > 0 && stay < quorum {
		found = append(found, "members")
	}
	for pool, pods := range evicted {
		room := 2 * len(slices.DeleteFunc(slices.Clone(staying), func(n ExistingNode) bool { return !pods[0].RunsOn(n.Name) }))
		if joining[false] > 0 && room < len(pods) {
			found = append(found, "pool "+pool)
		}
	}
	return sorted(found)
}

func subjects(refusals []string) (found []string) {
	for _, refusal := range refusals {
		words := strings.Fields(strings.ReplaceAll(refusal, ":", ""))
		if i := slices.IndexFunc(words[:6], func(word string) bool { return word == "address" || word == "pool" }); i >= 0 {
			found = append(found, words[i]+" "+words[i+1])
		} else {
			found = append(found, "members")
		}
	}
	return sorted(found)
}

func TestAnyOrderOfPlansRefusesExactlyTheDangers(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		existing, plans := randomChange(random)
		want := dangers(existing, plans)
		for range 3 {
			if got := subjects(judgeChange(t, existing, shuffledPlans(random, plans))); !slices.Equal(got, want) {
				t.Fatalf("seed %d: refused %q, want %q", seed, got, want)
			}
		}
		for _, danger := range append(want, fmt.Sprint(len(want))) {
			seen[strings.Fields(danger)[0]]++
		}
	}
	for _, kind := range []string{"0", "address", "members", "pool"} {
		if seen[kind] < 100 {
			t.Errorf("only %d changes of the kind %q were drawn", seen[kind], kind)
		}
	}
}

func TestAddingFirstAndRemovingAfterwardsIsNeverRefused(t *testing.T) {
	for seed := range uint64(500) {
		existing, plans := randomChange(rand.New(rand.NewPCG(seed, 0)))
		for _, postponed := range []Action{RemoveNode, AddNode} {
			half := slices.Clone(plans)
			for i, n := range half {
				if half[i].Takes = nil; n.Action == postponed {
					half[i].Action = KeepNode
				}
			}
			if got := judgeChange(t, existing, half); len(got) > 0 {
				t.Fatalf("seed %d: %q", seed, got)
			}
		}
	}
}

func TestAThousandNodesCostAFewQuestionsEach(t *testing.T) {
	const nodes = 1000
	var existing []ExistingNode
	var edit strings.Builder
	questions := 0
	for i := range nodes {
		n := existingNodes(fmt.Sprint([]string{"general", "other"}[2*i/nodes], "-", i))[0]
		n.Pods[0].RunsOn = func(string) bool { questions++; return true }
		existing = append(existing, n)
		fmt.Fprintf(&edit, "-%s +web-%d ", n.Name, i)
	}
	if got := judgeChange(t, existing, changedNodes(edit.String())); len(got) != 2 || questions > 2*nodes {
		t.Errorf("%d refusals took %d questions", len(got), questions)
	}
}
