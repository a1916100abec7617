package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAClusterIsToldByTheSystemUUIDsOfItsNodes(t *testing.T) {
	t.Parallel()
	with := func(name, uuid string) []corev1.Node {
		var node corev1.Node
		node.Name, node.Status.NodeInfo.SystemUUID = name, uuid
		return []corev1.Node{node}
	}
	machine := Node{Name: "w-1", UUID: "ours"}
	joined, joining, off := Witness{machine, true, true}, Witness{machine, true, false}, Witness{machine, false, true}
	for name, c := range map[string]struct {
		nodes        []corev1.Node
		ours         []Witness
		own, foreign bool
	}{
		"its Node":                     {with("w-1", "ours"), []Witness{joined}, true, false},
		"its Node under another name":  {with("other", "ours"), []Witness{joined}, true, false},
		"only a peer's Node":           {with("w-2", "peer"), []Witness{joined, {Node: Node{Name: "w-2", UUID: "peer"}}}, true, false},
		"a namesake":                   {with("w-1", "theirs"), []Witness{joining}, false, true},
		"an empty cluster":             {nil, []Witness{joined}, false, true},
		"other names":                  {with("other", "theirs"), []Witness{joined}, false, true},
		"a cluster it has yet to join": {with("other", "theirs"), []Witness{joining}, false, false},
		"a Node without a UUID":        {with("w-1", ""), []Witness{joining}, false, false},
		"a machine that is off":        {with("w-1", "theirs"), []Witness{off}, false, false},
		"no machines":                  {with("w-1", "theirs"), nil, false, false},
	} {
		if own, foreign := Own(c.nodes, c.ours), Foreign(c.nodes, c.ours); own != c.own || foreign != c.foreign {
			t.Errorf("%s: own %t and foreign %t, want %t and %t", name, own, foreign, c.own, c.foreign)
		}
	}
}
