// Package change judges the step from the nodes that exist to those that a plan wants: whether it keeps
// etcd, a place for every pod, and each address on one VM. It sends no request.
package change

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// Review gathers the plans of all nodes. Terraform plans them in any order and never says which is the last,
// so each rule is one that no later node can take back: a refusal is returned once, by the call that completes it.
//
// Terraform runs a plan's removals and creations in any order too, so the rules count on no new node.
type Review struct {
	claims   claims
	clusters map[string]*clusterReview
}

// Action is what a plan does to a node.
type Action int

const (
	// KeepNode also stands for both halves of a replacement, which waits for the gate.
	KeepNode Action = iota
	AddNode
	RemoveNode
	// RecreateNode is a tainted node, which goes without waiting for its successor.
	RecreateNode
)

// Node is one node's plan.
type Node struct {
	Cluster, Name string
	ControlPlane  bool
	Action        Action
	// Successor is set when a replacement renames the node. It may have what this one frees.
	Successor string
	// Keeps and Frees are what the node's VM has now. Takes is what it is to get.
	Keeps, Frees, Takes []Claim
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

func (n ExistingNode) isServing() bool { return n.Joined && n.Up }

// clusterReview keeps running totals, so that a node's plan costs the same however many came before.
type clusterReview struct {
	name string
	// leaving tells of each node that goes whether it is a control plane.
	leaving                        map[string]bool
	newControlPlanes, newWorkers   int
	losesControlPlane, losesWorker bool

	// existing is nil until SetExisting is called.
	existing map[string]ExistingNode
	members  memberCount
	pools    poolCount
}

// Plan adds one node's plan, and returns the refusals that it completes.
func (r *Review) Plan(n Node) error {
	cluster := r.cluster(n.Cluster)
	if n.Action == AddNode || n.Action == RecreateNode {
		cluster.add(n)
	}
	if n.Action == RemoveNode || n.Action == RecreateNode && n.ControlPlane {
		cluster.remove(n)
	}
	return errors.Join(r.claims.plan(n), cluster.judge())
}

// NeedsExisting tells that the verdict now depends on the cluster's nodes. Most plans never get that far.
func (r *Review) NeedsExisting(name string) bool {
	cluster := r.cluster(name)
	return cluster.existing == nil && (cluster.losesControlPlane && cluster.newControlPlanes > 0 || cluster.losesWorker && cluster.newWorkers > 0)
}

// SetExisting gives the nodes that exist, and returns the refusals of the plans so far.
func (r *Review) SetExisting(name string, nodes []ExistingNode) error {
	cluster := r.cluster(name)
	cluster.existing = map[string]ExistingNode{}
	for _, n := range nodes {
		// A VM that was given up with its host may be back beside its successor.
		if !cluster.existing[n.Name].isServing() {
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

func (r *Review) cluster(name string) *clusterReview {
	if r.clusters == nil {
		r.clusters = map[string]*clusterReview{}
	}
	if r.clusters[name] == nil {
		r.clusters[name] = &clusterReview{name: name, leaving: map[string]bool{}}
	}
	return r.clusters[name]
}

func (c *clusterReview) add(n Node) {
	if n.ControlPlane {
		c.newControlPlanes++
	} else {
		c.newWorkers++
	}
}

func (c *clusterReview) remove(n Node) {
	if _, again := c.leaving[n.Name]; again {
		return
	}
	c.leaving[n.Name] = n.ControlPlane
	c.losesControlPlane, c.losesWorker = c.losesControlPlane || n.ControlPlane, c.losesWorker || !n.ControlPlane
	if c.existing != nil {
		c.subtract(n.Name, n.ControlPlane)
	}
}

func (c *clusterReview) subtract(name string, controlPlane bool) {
	n, found := c.existing[name]
	if !found { // Its VM cannot be read, as on a dead host.
		n = ExistingNode{Name: name, ControlPlane: controlPlane, Joined: true}
	}
	c.members.subtract(n)
	c.pools.subtract(n)
}

func (c *clusterReview) judge() error {
	if c.existing == nil {
		return nil
	}
	return errors.Join(c.members.judge(c.name, c.newControlPlanes), c.pools.judge(c.name, c.newWorkers))
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// memberCount follows a cluster's etcd members through a change.
type memberCount struct {
	up []string
	// staying counts only members that are up, and leaving those that are down too.
	staying, leaving int
	refused          bool
}

func (m *memberCount) count(n ExistingNode) {
	if n.ControlPlane && n.isServing() {
		m.up = append(m.up, n.Name)
		m.staying++
	}
}

func (m *memberCount) subtract(n ExistingNode) {
	if !n.ControlPlane || !n.Joined {
		return
	}
	if m.leaving++; n.Up {
		m.staying--
	}
}

// judge wants the members that stay to be a majority of the old cluster or of the new one. Growing
// and shrinking pass, since the members that stay are all of one or the other.
func (m *memberCount) judge(cluster string, joining int) error {
	if m.refused || m.leaving == 0 || joining == 0 || m.staying > min(m.leaving, joining) {
		return nil
	}
	m.refused = true
	return problem.Refuse("", "Too few control planes of "+cluster+" would stay",
		"Terraform may destroy the old ones before a new one has joined, and etcd's data would go with them. The members that stay must be up, "+
			"and outnumber either those that go or those that are new. Up now: %s.\n\n"+
			"Take two applies: first add the new control planes and keep the old ones, then remove the old ones. "+
			"If a member is tainted, untaint it. One of several can then be made anew with -replace. To start afresh, destroy the cluster first.",
		cmp.Or(strings.Join(sorted(m.up), ", "), "none"))
}
