package rollout

import (
	"testing"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/etcdmember"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
)

func TestEtcdsRefusalIsWaivedOnlyWhereItProtectsNothing(t *testing.T) {
	members := etcd.Members{{ID: 1, Healthy: true}, {ID: 2, Healthy: true}}
	asked := etcdmember.Membership{Membership: quorum.Membership{Members: members, Self: &members[0]}, OtherControlPlanes: []health.Peer{{}}, HasNode: true}
	guessed, othersOff := asked, asked
	guessed.Guessed, othersOff.OtherControlPlanes = true, []health.Peer{{Off: true}}
	noNode := guessed
	noNode.HasNode = false
	api := &kube.Client{}

	for name, test := range map[string]struct {
		removal             Removal
		client              *kube.Client
		membership          etcdmember.Membership
		unreachable, waived bool
	}{
		"a destroy of a live cluster":           {Removal{}, api, asked, false, false},
		"a destroy that cannot reach etcd":      {Removal{}, nil, asked, true, false},
		"a destroy of a cluster that is off":    {Removal{}, nil, othersOff, true, true},
		"but its API server answers":            {Removal{}, api, othersOff, true, false},
		"an edit of a cluster that is off":      {Removal{Edit: true}, nil, othersOff, true, false},
		"a replacement in a cluster that's off": {Removal{Successor: "new"}, nil, othersOff, true, false},
		"a teardown with a quorum":              {Removal{Teardown: true}, api, asked, false, false},
		"a teardown that cannot reach etcd":     {Removal{Teardown: true}, api, asked, true, true},
		"a teardown with no way to leave":       {Removal{Teardown: true}, api, guessed, false, true},
		"a Node with no way to leave":           {Removal{}, api, guessed, false, false},
		"no Node and no way to leave":           {Removal{}, api, noNode, false, true},
		"a roll that can see no Node":           {Removal{Successor: "new", MaxUnavailable: 1}, nil, noNode, false, false},
	} {
		r := retirement{takedown: takedown{node: &kubenode.Handle{Client: test.client}}, Removal: test.removal}
		if got := r.hasNoQuorumToKeep(test.membership, test.unreachable) || r.mayNotBeMember(test.membership); got != test.waived {
			t.Errorf("%s: waived is %t, want %t", name, got, test.waived)
		}
	}
}
