// Package nodes plans and applies node VMs in process, in the order in which Terraform calls
// pve_k8s_node_vm: refresh, plan, and then destroy, create or update.
//
//	s := nodes.NewState(t, sim)
//	n := nodes.Worker("w-1")
//	s.Apply(n)
//	n.MemoryMiB = 4096
//	s.Apply(n).ExpectWarning("waits for a restart")
//	s.ExpectEmptyPlan(n)
package nodes

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

// Region is the simulator's.
const Region = "pve-dc1"

// Worker is a node of the cluster "test" with the resource's defaults, cloned from the template on shared storage.
func Worker(name string) spec.Node {
	return spec.Node{Name: name, Template: "ubuntu-shared", Settings: spec.Settings{Cluster: "test", Role: mark.Worker, Started: true}}
}

// Copies returns count nodes like n, named LABEL-0 and up. If n has an id, theirs count up from it.
func Copies(n spec.Node, label string, count int) []spec.Node {
	copies := make([]spec.Node, count)
	for i := range copies {
		copies[i] = n
		copies[i].Name = fmt.Sprint(label, "-", i)
		if n.ID != 0 {
			copies[i].ID = n.ID + i
		}
	}
	return copies
}

// State keeps nodes between runs, as a Terraform state does. Its fields may be edited between runs.
type State struct {
	// Token is the administrator's at first.
	Token            string
	CopiesPerStorage int
	// Kubernetes is nil unless the nodes are to be drained.
	Kubernetes   *kube.Client
	Drain        drain.Policy
	ExternalEtcd bool
	Etcd         etcd.Access
	// Timeout ends each create and update, unless it is zero.
	Timeout time.Duration
	// Targets and Replacements name nodes for the next plan alone, as -target and -replace do.
	Targets, Replacements []string
	// Patience is what an operation is told of its timeout. It does not expire.
	Patience time.Duration
	// Actions maps each node that the last plan would change to create, update, replace or delete.
	Actions map[string]string
	// Changes has what the last plan predicted for each node that it found.
	Changes map[string]state.Change

	t   testing.TB
	sim *testenv.Sim

	mu     sync.Mutex
	stored map[string]storedNode
	stop   context.CancelCauseFunc
}

type storedNode struct {
	state.Node
	tainted bool
}

// NewState has no nodes.
func NewState(t testing.TB, sim *testenv.Sim) *State {
	return &State{Token: sim.AdminToken(), Patience: 30 * time.Minute, t: t, sim: sim, stored: map[string]storedNode{}}
}

// Node returns a node that must be in the state.
func (s *State) Node(name string) *state.Node {
	s.t.Helper()
	stored, found := s.stored[name]
	if !found {
		s.t.Fatalf("the state has no node %s", name)
	}
	return &stored.Node
}

// Taint has the next apply replace a node.
func (s *State) Taint(name string) { s.stored[name] = storedNode{*s.Node(name), true} }

// Untaint keeps a node whose create has failed.
func (s *State) Untaint(name string) { s.stored[name] = storedNode{*s.Node(name), false} }

// Plan refreshes and plans, which may fail. Unlike Terraform's plan, it keeps what the refresh found.
func (s *State) Plan(desired ...spec.Node) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		_, err := s.plan(ctx, desired)
		return err
	})
}

// ExpectEmptyPlan wants a plan that changes no node.
func (s *State) ExpectEmptyPlan(desired ...spec.Node) *inprocess.Result {
	s.t.Helper()
	result := s.Plan(desired...).ExpectSuccess()
	if len(s.Actions) > 0 {
		s.t.Fatalf("the plan is %v, and %s", s.Actions, result)
	}
	return result
}

// TryApply plans and applies, which may fail. A node that is not among the desired is destroyed.
func (s *State) TryApply(desired ...spec.Node) *inprocess.Result {
	return s.TryApplyAfter(func() {}, desired...)
}

// TryApplyAfter is TryApply with something that happens between the plan and the apply.
func (s *State) TryApplyAfter(meanwhile func(), desired ...spec.Node) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		steps, err := s.plan(ctx, desired)
		if err != nil {
			return err
		}
		meanwhile()
		return s.apply(ctx, steps)
	})
}

// Apply is a TryApply that must succeed.
func (s *State) Apply(desired ...spec.Node) *inprocess.Result {
	s.t.Helper()
	return s.TryApply(desired...).ExpectSuccess()
}

// Destroy destroys every node.
func (s *State) Destroy() *inprocess.Result {
	s.t.Helper()
	return s.Apply()
}

// Stop ends the apply that is under way, as a timeout or Ctrl-C does. Any goroutine may call it.
func (s *State) Stop(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop(cause)
}

// KillApplyAt applies until a request has met the fault, and then saves nothing.
func (s *State) KillApplyAt(fault pvesim.Fault, desired ...spec.Node) {
	s.t.Helper()
	steps, err := s.plan(s.t.Context(), desired)
	if err != nil {
		s.t.Fatal(err)
	}
	before := maps.Clone(s.stored)
	inprocess.KillAt(s.t, s.sim, fault, func(ctx context.Context) { _ = s.apply(ctx, steps) })
	s.stored = before
}
