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
func (r *Request) Acquire(ctx context.Context) (role mark.BootstrapRole, err error) {
	r.awaited = "its turn"
	err = r.Order().acquire(ctx, r.Spec, func(ctx context.Context) (_ bool, err error) {
		role, err = r.decide(ctx)
		return role != "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.New(r.Spec.Name+" was not started", "When the wait ended (%w), it was waiting for %s. Mend that and apply again.", err, r.awaited)
	}
	return role, err
}

func (r *Request) Order() *startOrder { return r.Service.Order(r.Spec.Cluster) }

// decide returns no part while the control plane has to wait.
func (r *Request) decide(ctx context.Context) (mark.BootstrapRole, error) {
	if r.Running || r.Seeded == mark.Initialises {
		return r.Seeded, nil
	}
	others, guests, err := r.Service.ControlPlanes(ctx, r.Spec.ClusterRef(), r.ID)
	switch {
	case err != nil:
		return "", err
	case len(others) == 0:
		return r.decideAsFirst(ctx, guests)
	}
	for _, other := range others {
		if ok, err := r.mayStartAfter(ctx, other); !ok || err != nil {
			return "", err
		}
	}
	if r.Spec.Started && !r.Spec.Bootstrap.JoinOnly && !slices.ContainsFunc(others, func(m members.Member) bool { return m.Mark.BootstrapRole != mark.Joins || m.Running }) {
		if r.Order().standbyJoins(others) {
			return mark.Initialises, nil
		}
		return "", r.nothingToJoin()
	}
	return mark.Joins, nil
}

func (r *Request) nothingToJoin() error {
	return problem.New(r.Spec.Name+" has no cluster to join",
		"The control plane that was to initialise %s is gone, and the others have never run. Destroy them all and apply again.", r.Spec.Cluster)
}

// mayStartAfter tells whether another control plane is far enough for this one to start.
func (r *Request) mayStartAfter(ctx context.Context, other members.Member) (bool, error) {
	mk := other.Mark
	r.awaited = fmt.Sprintf("%s (VM %d) to %s the cluster", other.Name, other.ID, mk.BootstrapRole.Verb())
	switch {
	case mk.BootstrapRole == "", !other.Running && mk.BootstrapRole == mark.Joins, !r.Spec.Started && (mk.Stopped || mk.BootstrapRole == mark.Joins):
		return true, nil
	case mk.Unfinished && other.Machine != nil && !other.Running && mk.BootstrapRole == mark.Initialises && !mk.Stopped:
		// An interrupted run left it ready, and its own call may have no slot until this one returns.
		return false, other.Machine.Start(ctx)
	case mk.Unfinished && other.Running:
		return r.joined(ctx, other)
	case mk.BootstrapRole == mark.Initialises:
		return r.mayStartAfterInitialiser(ctx, other)
	case r.hasJoined(ctx, other):
		return true, nil
	case r.Order().hasCall(func(name string, _ bool) bool { return name == other.Name }):
		return false, nil
	case mk.BootstrapRole == mark.Joins: // It failed, and holds nothing that this one needs.
		return true, nil
	}
	return false, problem.New(r.Spec.Name+" cannot start before "+other.Name,
		"VM %d never got its cloud-init data, and is running or cannot be read. Stop or destroy it, and apply again.", other.ID)
}

// joined returns the error of a control plane whose bootstrap has failed.
func (r *Request) joined(ctx context.Context, other members.Member) (bool, error) {
	member := r.isMember(ctx, other)
	if other.Machine == nil || !other.Running {
		return member, nil
	}
	ended, err := r.Service.watcher.Watch(other.Machine, "").Ended(ctx)
	return member && ended, err
}

func (r *Request) hasJoined(ctx context.Context, other members.Member) bool {
	joined, _ := r.joined(ctx, other)
	return joined
}

func (r *Request) isMember(ctx context.Context, other members.Member) bool {
	if r.Cluster.Client != nil {
		return r.Cluster.Joined(ctx, other.WithAddresses())
	}
	m := other.Machine
	return other.Running && (m == nil || !m.Config.Current.AgentEnabled() || m.AgentAnswers(ctx))
}

// decideAsFirst is for a cluster of which Proxmox shows no other control plane.
func (r *Request) decideAsFirst(ctx context.Context, guests []inventory.Guest) (mark.BootstrapRole, error) {
	desired := r.Spec
	if !desired.MayInitialise() && r.Order().hasCall(func(_ string, mayInitialise bool) bool { return mayInitialise }) {
		r.awaited = "another control plane to initialise the cluster"
		return "", nil
	}
	nodes, answered := r.Cluster.TryListNodes(ctx)
	switch {
	case hasLivingControlPlane(nodes, desired), desired.Bootstrap.JoinOnly && (answered || r.Cluster.Client == nil || !desired.Started):
		return mark.Joins, nil
	case desired.Bootstrap.JoinOnly:
		r.awaited = "the API server at " + r.Cluster.Client.Server() + " to answer, since bootstrap.join_only is set"
		return "", nil
	case r.Seeded == mark.Joins:
		return "", r.nothingToJoin()
	}
	r.awaited = "every VM to be readable"
	if ok, err := r.Service.mayStartNewCluster(ctx, desired, guests); !ok {
		return "", err
	}
	return mark.Initialises, nil
}
