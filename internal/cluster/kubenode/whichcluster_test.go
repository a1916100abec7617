package kubenode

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
	machine := Identity{Name: "w-1", UUID: "ours"}
	joined, joining, off := KnownMachine{machine, true, true}, KnownMachine{machine, true, false}, KnownMachine{machine, false, true}
	for name, c := range map[string]struct {
		nodes        []corev1.Node
		ours         []KnownMachine
		own, foreign bool
	}{
		"its Node":                     {with("w-1", "ours"), []KnownMachine{joined}, true, false},
		"its Node under another name":  {with("other", "ours"), []KnownMachine{joined}, true, false},
		"only a peer's Node":           {with("w-2", "peer"), []KnownMachine{joined, {Identity: Identity{Name: "w-2", UUID: "peer"}}}, true, false},
		"a namesake":                   {with("w-1", "theirs"), []KnownMachine{joining}, false, true},
		"an empty cluster":             {nil, []KnownMachine{joined}, false, true},
		"other names":                  {with("other", "theirs"), []KnownMachine{joined}, false, true},
		"a cluster it has yet to join": {with("other", "theirs"), []KnownMachine{joining}, false, false},
		"a Node without a UUID":        {with("w-1", ""), []KnownMachine{joining}, false, false},
		"a machine that is off":        {with("w-1", "theirs"), []KnownMachine{off}, false, false},
		"no machines":                  {with("w-1", "theirs"), nil, false, false},
	} {
		if own, foreign := IsOwnCluster(c.nodes, c.ours), IsOtherCluster(c.nodes, c.ours); own != c.own || foreign != c.foreign {
			t.Errorf("%s: own %t and foreign %t, want %t and %t", name, own, foreign, c.own, c.foreign)
		}
	}
}
