package layout

import (
	"errors"
	"slices"
)

// Change judges the step from the nodes that exist to the nodes that are wanted. Terraform plans
// nodes in any order and never says which is the last, so each rule is one that no later node can
// take back: a refusal is returned once, by the call that completes it.
//
// Terraform runs a plan's removals and creations in any order too, so the rules count on no new node.
type Change struct {
	claims   claims
	clusters map[string]*clusterChange
}

// NodeAction is what a plan does to a node.
type NodeAction int

// The actions.
const (
	// KeepNode also stands for both halves of a replacement, which waits its turn behind the gate.
	KeepNode NodeAction = iota
	AddNode
	RemoveNode
	// RecreateNode is a tainted node, which goes without waiting for its successor.
	RecreateNode
)

// ChangedNode is one node's plan.
type ChangedNode struct {
	Cluster, Name string
	ControlPlane  bool
	Action        NodeAction
	// Successor is set when a replacement renames the node. It may have what this one frees.
	Successor string
	// Keeps and Frees are what the node's VM has now. Takes is what it is to get.
	Keeps, Frees, Takes []NodeClaim
}

// ExistingNode is one of a cluster's nodes before the change, in this region or another.
type ExistingNode struct {
	Name         string
	ControlPlane bool
	// Pool is empty for a control plane, and for a node that is no VM of ours.
	Pool string
	// Joined is false for a node whose create failed or has not ended, and for one that never started.
	Joined bool
	// Up is false for a node that is off, not Ready, or on a host that is down.
	Up bool
	// Free is what its pods leave of its resources.
	Free PodResources
	Pods []PodGroup
}

func (n ExistingNode) serves() bool { return n.Joined && n.Up }

// clusterChange keeps running totals, so that a node's plan costs the same however many came before.
type clusterChange struct {
	name string
	// leaving tells of each node that goes whether it is a control plane.
	leaving                        map[string]bool
	newControlPlanes, newWorkers   int
	losesControlPlane, losesWorker bool

	// existing is nil until the cluster has been surveyed.
	existing map[string]ExistingNode
	members  memberCount
	pools    poolCount
}

// Plan adds one node's plan, and returns the refusals that it completes.
func (c *Change) Plan(n ChangedNode) error {
	cluster := c.cluster(n.Cluster)
	if n.Action == AddNode || n.Action == RecreateNode {
		cluster.add(n)
	}
	if n.Action == RemoveNode || n.Action == RecreateNode && n.ControlPlane {
		cluster.remove(n)
	}
	return errors.Join(c.claims.plan(n), cluster.judge())
}

// NeedsSurvey tells that the verdict now depends on the cluster's nodes. Most plans never get that far.
func (c *Change) NeedsSurvey(name string) bool {
	cluster := c.cluster(name)
	return cluster.existing == nil && (cluster.losesControlPlane && cluster.newControlPlanes > 0 || cluster.losesWorker && cluster.newWorkers > 0)
}

// Survey gives the nodes that exist, and returns the refusals of the plans so far.
func (c *Change) Survey(name string, nodes []ExistingNode) error {
	cluster := c.cluster(name)
	cluster.existing = map[string]ExistingNode{}
	for _, n := range nodes {
		// A VM that was given up with its host may be back beside its successor.
		if !cluster.existing[n.Name].serves() {
			cluster.existing[n.Name] = n
		}
	}
	for _, n := range cluster.existing {
		cluster.members.count(n)
		cluster.pools.count(n)
	}
	for name, controlPlane := range cluster.leaving {
		cluster.subtract(name, controlPlane)
	}
	return cluster.judge()
}

func (c *Change) cluster(name string) *clusterChange {
	if c.clusters == nil {
		c.clusters = map[string]*clusterChange{}
	}
	if c.clusters[name] == nil {
		c.clusters[name] = &clusterChange{name: name, leaving: map[string]bool{}}
	}
	return c.clusters[name]
}

func (c *clusterChange) add(n ChangedNode) {
	if n.ControlPlane {
		c.newControlPlanes++
	} else {
		c.newWorkers++
	}
}

func (c *clusterChange) remove(n ChangedNode) {
	if _, again := c.leaving[n.Name]; again {
		return
	}
	c.leaving[n.Name] = n.ControlPlane
	c.losesControlPlane, c.losesWorker = c.losesControlPlane || n.ControlPlane, c.losesWorker || !n.ControlPlane
	if c.existing != nil {
		c.subtract(n.Name, n.ControlPlane)
	}
}

func (c *clusterChange) subtract(name string, controlPlane bool) {
	n, found := c.existing[name]
	if !found { // Its VM cannot be read, as on a dead host.
		n = ExistingNode{Name: name, ControlPlane: controlPlane, Joined: true}
	}
	c.members.subtract(n)
	c.pools.subtract(n)
}

func (c *clusterChange) judge() error {
	if c.existing == nil {
		return nil
	}
	return errors.Join(c.members.judge(c.name, c.newControlPlanes), c.pools.judge(c.name, c.newWorkers))
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }
