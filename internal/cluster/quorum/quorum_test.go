package quorum_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/quorum"
)

// membership reads one letter for each member: u is up, d is down and l is a learner. The first is the node's own.
func membership(letters string) quorum.Membership {
	m := quorum.Membership{Node: "cp-0"}
	for i, letter := range letters {
		m.Members = append(m.Members, etcd.Member{ID: uint64(i), Name: fmt.Sprint("cp-", i), Healthy: letter != 'd', Learner: letter == 'l'})
	}
	m.Self = &m.Members[0]
	return m
}

func TestWhoMayStopLeaveOrBeRebuilt(t *testing.T) {
	const lost, other, only = "would cost etcd its quorum", "while an etcd member is", "is the only etcd member"
	for _, c := range []struct{ members, stop, leave, rebuild string }{
		{members: "u", rebuild: only},
		{members: "ul", rebuild: only},
		{members: "uu", stop: lost},
		{members: "uuu"},
		{members: "duu"},
		{members: "uud", stop: lost, leave: lost, rebuild: lost},
		{members: "uul", stop: lost},
		{members: "ddu", leave: lost, rebuild: lost},
		{members: "du", leave: lost, rebuild: lost},
		{members: "uuuud", stop: other, rebuild: other},
	} {
		m := membership(c.members)
		for step, outcome := range map[string]struct {
			err  error
			want string
		}{"stop": {m.CheckStop(), c.stop}, "leave": {m.CheckLeave(false), c.leave}, "rebuild": {m.CheckRebuild(), c.rebuild}} {
			if (outcome.err == nil) != (outcome.want == "") || !strings.Contains(fmt.Sprint(outcome.err), outcome.want) {
				t.Errorf("%s, %s: got %v, want %q", c.members, step, outcome.err, outcome.want)
			}
		}
	}
}

func TestAMemberThatCannotBeRemovedDoesNotLeave(t *testing.T) {
	m := membership("uuu")
	m.Guessed = true
	if err := m.CheckLeave(false); !strings.Contains(fmt.Sprint(err), "No way to take cp-0 out of etcd") {
		t.Errorf("got %v", err)
	}
	m.Self = nil
	if err := m.CheckLeave(false); err != nil {
		t.Errorf("a node that is no member: %v", err)
	}
}

func TestNoStepThatIsAllowedCostsAQuorum(t *testing.T) {
	majority := func(letters string) bool { return strings.Count(letters, "u") > strings.Count(letters, "d") }
	clusters := []string{"u", "d"}
	for i := 0; i < len(clusters); i++ {
		letters := clusters[i]
		if len(letters) < 7 {
			clusters = append(clusters, letters+"u", letters+"d", letters+"l")
		}
		m, others := membership(letters), letters[1:]
		if alone := strings.Trim(others, "l") == ""; alone {
			if m.CheckRebuild() == nil {
				t.Errorf("%s: the only copy of the data may be erased", letters)
			}
			continue
		}
		if m.CheckStop() == nil && majority(letters) && !majority("d"+others) {
			t.Errorf("%s: a stop costs the quorum", letters)
		}
		if (m.CheckLeave(false) == nil || m.CheckRebuild() == nil) && !majority(others) {
			t.Errorf("%s: a removal costs the quorum", letters)
		}
	}
}
