package layout

import (
	"slices"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
)

// Toleration names one taint. Tolerating every one would keep a Deployment's pod on a node that is drained or dead.
type Toleration struct {
	Key      string `hcl:"key"`
	Operator string `hcl:"operator"`
	Effect   string `hcl:"effect"`
}

// Tolerations are what the add-ons need to run in spite of the nodes' taints. An empty list leaves an add-on as its makers ship it.
type Tolerations struct {
	// CCM and MetalLB are added to those of the pinned manifests, which let them run on a control plane.
	CCM     input.Value[[]Toleration] `hcl:"ccm"`
	MetalLB input.Value[[]Toleration] `hcl:"metallb"`
	// CCMChart has the chart's own too, since Helm replaces a list.
	CCMChart input.Value[[]Toleration] `hcl:"ccm_chart"`
	// Controllers are for those of the CSI drivers.
	Controllers input.Value[[]Toleration] `hcl:"controllers"`
	// NodePods tells that pods which run on every node have to tolerate every taint.
	NodePods Flag `hcl:"node_pods"`
}

var (
	tolerateControlPlane  = Toleration{distro.ControlPlaneRole, "Exists", "NoSchedule"}
	tolerateUninitialized = Toleration{"node.cloudprovider.kubernetes.io/uninitialized", "Exists", "NoSchedule"}
)

// tolerations takes the nodes of members to be tainted, since their taints are not known here.
func (s Summary) tolerations(hasMembers Flag) Tolerations {
	anyTainted, allTainted := hasMembers, yes
	for key, pool := range s.Pools {
		needed := pool.tolerations()
		tainted := derive(needed, len(needed.V) > 0)
		anyTainted = or(anyTainted, tainted)
		if key == controlPlanePool {
			tainted = or(tainted, not(s.Schedulable))
		}
		if pool.HasNodes {
			allTainted = and(allTainted, tainted)
		}
	}
	own := s.Pools[controlPlanePool].tolerations()
	own.V = slices.DeleteFunc(own.V, func(t Toleration) bool { return t == tolerateControlPlane })
	ownIf := func(condition Flag, first ...Toleration) input.Value[[]Toleration] {
		return onlyIf(condition, derive(own, append(first, own.V...))).Or(input.Of([]Toleration{}))
	}
	// Controllers go to the control planes only when every node is tainted. A tainted pool is left to its workloads.
	return Tolerations{
		CCM: own, CCMChart: ownIf(derive(own, len(own.V) > 0), tolerateControlPlane, tolerateUninitialized),
		MetalLB: ownIf(allTainted), Controllers: ownIf(allTainted, tolerateControlPlane), NodePods: anyTainted,
	}
}

// tolerations are those without which no pod is scheduled on the pool.
func (p PoolSummary) tolerations() input.Value[[]Toleration] {
	if p.Taints.Unknown || p.ConfigTaints.Unknown {
		return input.Later[[]Toleration]()
	}
	var needed []Toleration
	for _, text := range slices.Concat(p.Taints.V, p.ConfigTaints.V) {
		if taint := distro.ParseTaint(text); taint.Key != "" && (taint.Effect == "NoSchedule" || taint.Effect == "NoExecute") {
			needed = append(needed, Toleration{taint.Key, "Exists", taint.Effect})
		}
	}
	return input.Of(distinct(needed))
}

// ciliumStartupTaint is lifted by Cilium once it runs.
const ciliumStartupTaint = "node.cilium.io/agent-not-ready"

// hasPoolForDNS tells that the taints in the inputs leave CoreDNS a node.
func (s Summary) hasPoolForDNS() Flag {
	tolerated := append([]string{ciliumStartupTaint}, factsOf(s.Distribution).DNSTolerations...)
	keepsDNSOff := func(text string) bool {
		taint := distro.ParseTaint(text)
		return taint.Effect != "PreferNoSchedule" && !slices.Contains(tolerated, taint.Key)
	}
	found := no
	for _, pool := range s.Pools {
		if pool.HasNodes {
			found = or(found, derive(pool.Taints, !slices.ContainsFunc(pool.Taints.V, keepsDNSOff)))
		}
	}
	return found
}
