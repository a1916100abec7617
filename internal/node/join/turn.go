package join

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// Request decides when a control plane may start, and whether it initialises its cluster.
type Request struct {
	Service *Service
	Spec    spec.Node
	Cluster rollout.Cluster
	ID      int
	// Seeded is the part that its seed has already, and running tells that it is at work on it.
	Seeded  mark.BootstrapRole
	Running bool
	// awaited is what it was last seen waiting for.
	awaited string
}

// Acquire returns with the cluster's turn, which the caller has to release.
func (e *Request) Acquire(ctx context.Context) (as mark.BootstrapRole, err error) {
	e.awaited = "its turn"
	err = e.Order().take(ctx, e.Spec, func(ctx context.Context) (_ bool, err error) {
		as, err = e.decide(ctx)
		return as != "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.New(e.Spec.Name+" was not started", "When the wait ended (%w), it was waiting for %s. Mend that and apply again.", err, e.awaited)
	}
	return as, err
}

func (e *Request) Order() *Order { return e.Service.Order(e.Spec.Cluster) }

// decide returns no part while the control plane has to wait.
func (e *Request) decide(ctx context.Context) (mark.BootstrapRole, error) {
	if e.Running || e.Seeded == mark.Initialises {
		return e.Seeded, nil
	}
	others, guests, err := e.Service.ControlPlanes(ctx, e.Spec.ClusterRef(), e.ID)
	switch {
	case err != nil:
		return "", err
	case len(others) == 0:
		return e.decideAlone(ctx, guests)
	}
	for _, other := range others {
		if ok, err := e.mayStartAfter(ctx, other); !ok || err != nil {
			return "", err
		}
	}
	if e.Spec.Started && !e.Spec.Bootstrap.JoinOnly && !slices.ContainsFunc(others, func(m members.Member) bool { return m.Mark.BootstrapRole != mark.Joins || m.Running }) {
		if e.Order().standbyJoins(others) {
			return mark.Initialises, nil
		}
		return "", e.nothingToJoin()
	}
	return mark.Joins, nil
}

func (e *Request) nothingToJoin() error {
	return problem.New(e.Spec.Name+" has no cluster to join",
		"The control plane that was to initialise %s is gone, and the others have never run. Destroy them all and apply again.", e.Spec.Cluster)
}

// mayStartAfter tells whether another control plane is far enough for this one to start.
func (e *Request) mayStartAfter(ctx context.Context, other members.Member) (bool, error) {
	mk := other.Mark
	e.awaited = fmt.Sprintf("%s (VM %d) to %s the cluster", other.Name, other.ID, mk.BootstrapRole.Verb())
	switch {
	case mk.BootstrapRole == "", !other.Running && mk.BootstrapRole == mark.Joins, !e.Spec.Started && (mk.Stopped || mk.BootstrapRole == mark.Joins):
		return true, nil
	case mk.Unfinished && other.Machine != nil && !other.Running && mk.BootstrapRole == mark.Initialises && !mk.Stopped:
		// An interrupted run left it ready, and its own call may have no slot until this one returns.
		return false, other.Machine.Start(ctx)
	case mk.Unfinished && other.Running:
		return e.joined(ctx, other)
	case mk.BootstrapRole == mark.Initialises:
		return e.mayStartAfterInitialiser(ctx, other)
	case e.hasJoined(ctx, other):
		return true, nil
	case e.Order().hasCall(func(name string, _ bool) bool { return name == other.Name }):
		return false, nil
	case mk.BootstrapRole == mark.Joins: // It failed, and holds nothing that this one needs.
		return true, nil
	}
	return false, problem.New(e.Spec.Name+" cannot start before "+other.Name,
		"VM %d never got its cloud-init data, and is running or cannot be read. Stop or destroy it, and apply again.", other.ID)
}

// joined returns the error of a control plane whose bootstrap has failed.
func (e *Request) joined(ctx context.Context, other members.Member) (bool, error) {
	member := e.isMember(ctx, other)
	if other.Machine == nil || !other.Running {
		return member, nil
	}
	ended, err := e.Service.watcher.Watch(other.Machine, "").Ended(ctx)
	return member && ended, err
}

func (e *Request) hasJoined(ctx context.Context, other members.Member) bool {
	joined, _ := e.joined(ctx, other)
	return joined
}

func (e *Request) isMember(ctx context.Context, other members.Member) bool {
	if e.Cluster.Client != nil {
		return e.Cluster.Joined(ctx, other.WithAddresses())
	}
	m := other.Machine
	return other.Running && (m == nil || !m.Config.Current.AgentEnabled() || m.AgentAnswers(ctx))
}

// decideAlone is for a cluster of which Proxmox shows no other control plane.
func (e *Request) decideAlone(ctx context.Context, guests []inventory.Guest) (mark.BootstrapRole, error) {
	desired := e.Spec
	if !desired.MayInitialise() && e.Order().hasCall(func(_ string, mayInitialise bool) bool { return mayInitialise }) {
		e.awaited = "another control plane to initialise the cluster"
		return "", nil
	}
	nodes, answered := e.Cluster.TryListNodes(ctx)
	switch {
	case hasLivingControlPlane(nodes, desired), desired.Bootstrap.JoinOnly && (answered || e.Cluster.Client == nil || !desired.Started):
		return mark.Joins, nil
	case desired.Bootstrap.JoinOnly:
		e.awaited = "the API server at " + e.Cluster.Client.Server() + " to answer, since bootstrap.join_only is set"
		return "", nil
	case e.Seeded == mark.Joins:
		return "", e.nothingToJoin()
	}
	e.awaited = "every VM to be readable"
	if ok, err := e.Service.mayStartNewCluster(ctx, desired, guests); !ok {
		return "", err
	}
	return mark.Initialises, nil
}
