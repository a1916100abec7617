package layout

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"terraform-provider-pve/internal/base/input"
)

// drawInputs is a static cluster whose blocks and overrides may or may not clash.
func drawInputs(r *rand.Rand) Inputs {
	pools, overrides := map[string]WorkerPool{}, map[string]NodeOverride{}
	for _, key := range []string{"a", "a-1", "gpu", "web"}[:r.IntN(5)] {
		count := r.IntN(52)
		pools[key] = WorkerPool{PoolSettings: PoolSettings{Count: input.Of(count), AddressBlock: input.Of(r.IntN(11))}}
		if count > 0 && r.IntN(2) == 0 {
			own := NodeOverride{Removed: input.Of(true)}
			if r.IntN(2) == 0 {
				own = NodeOverride{Address: input.Of(fmt.Sprintf("10.20.%d.%d", r.IntN(3), r.IntN(256)))}
			}
			overrides[fmt.Sprintf("prod-%s-%d", key, 1+r.IntN(count))] = own
		}
	}
	return Inputs{
		Name: input.Of("prod"), Distribution: input.Of("k3s"), KubernetesVersion: input.Of("1.34.3"), Template: input.Of("ubuntu"), Storage: input.Of("ceph-vm"),
		ControlPlane: input.Of(ControlPlane{PoolSettings: PoolSettings{Count: input.Of(1 + r.IntN(5))}}),
		WorkerPools:  input.Of(pools), NodeOverrides: input.Of(overrides), Firewall: input.Of(Firewall{}),
		Network: input.Of(Network{
			Bridge: input.Of("vmbr0"), Addressing: input.Of("static"), CIDR: input.Of("10.20.0.0/23"),
			Gateway: input.Of(fmt.Sprintf("10.20.0.%d", 1+r.IntN(20))), APIVIP: input.Of(fmt.Sprintf("10.20.0.%d", 1+r.IntN(14))),
			IngressPool: input.Of([]Text{input.Of(fmt.Sprintf("10.20.1.%d/29", 8*r.IntN(32)))}),
		}),
	}
}

// eachAccepted runs a test on seeded inputs that have no fault.
func eachAccepted(t *testing.T, test func(r *rand.Rand, in Inputs, l Layout)) {
	t.Helper()
	const seeds = 1500
	accepted := 0
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		in := drawInputs(r)
		if l, faults := Build(in); len(faults) == 0 {
			accepted++
			if test(r, in, l); t.Failed() {
				t.Fatalf("with seed %d", seed)
			}
		}
	}
	if accepted < seeds/20 || accepted > seeds*9/10 {
		t.Fatalf("%d of %d were accepted, so the draws test little", accepted, seeds)
	}
}

func TestAnAcceptedLayoutGivesNoAddressTwice(t *testing.T) {
	t.Parallel()
	eachAccepted(t, func(_ *rand.Rand, in Inputs, l Layout) {
		network, ingress := netip.MustParsePrefix(in.Network.V.CIDR.V), netip.MustParsePrefix(l.Ingress.Addresses[0].V)
		holders := map[string]string{"10.20.0.0": "the network", "10.20.1.255": "the broadcast", l.Gateway.V: "the gateway"}
		for name, node := range l.Nodes {
			address := netip.MustParsePrefix(node.Address.V)
			if other, taken := holders[address.Addr().String()]; taken || address.Addr().String() == l.APIVIP.V || address.Masked() != network || ingress.Contains(address.Addr()) {
				t.Errorf("%s has %s, beside %q, the virtual address %s and the ingress pool %s", name, address, other, l.APIVIP.V, ingress)
			}
			holders[address.Addr().String()] = name
			if !covers(l.Pools[node.Pool].Firewall.V.ClusterCIDRs.V, l.Addresses[name].V) {
				t.Errorf("the firewall shuts %s out", name)
			}
		}
		want := in.ControlPlane.V.Count.V
		for _, pool := range in.WorkerPools.V {
			want += pool.Count.V
		}
		for _, own := range in.NodeOverrides.V {
			if own.Removed.V {
				want--
			}
		}
		if len(l.Nodes) != want {
			t.Errorf("it has %d nodes, want %d", len(l.Nodes), want)
		}
	})
}

func TestScalingOrRemovingAPoolChangesNoNodeThatStays(t *testing.T) {
	t.Parallel()
	eachAccepted(t, func(r *rand.Rand, in Inputs, before Layout) {
		for _, key := range slices.Sorted(maps.Keys(in.WorkerPools.V)) {
			pool := in.WorkerPools.V[key]
			pool.Count = input.Of(r.IntN(51))
			if in.WorkerPools.V[key] = pool; r.IntN(3) == 0 {
				delete(in.WorkerPools.V, key)
			}
		}
		after, _ := Build(in)
		for name, node := range after.Nodes {
			if was, stays := before.Nodes[name]; stays && !reflect.DeepEqual(node, was) {
				t.Errorf("%s went from %+v to %+v", name, was, node)
			}
		}
	})
}
